#!/bin/sh
# Builds every prebuild twice, in different directories and with separate caches.
set -eu
package=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build DIR prints the SHA-256 of each binary.
build() (
	mkdir -p "$1/node_modules"
	cd "$1"
	cp -R "$package/native" "$package/dist" "$package/package.json" .
	cp -R "$package/node_modules/node-api-headers" node_modules
	ZIG_GLOBAL_CACHE_DIR=$1/cache ZIG_LOCAL_CACHE_DIR=$1/cache node native/build.mjs --all
	if command -v sha256sum >/dev/null; then sha256sum prebuilds/*/*.node; else shasum -a 256 prebuilds/*/*.node; fi
)

build "$work/a" >"$work/first"
build "$work/another/place" >"$work/second"
diff "$work/first" "$work/second"
cat "$work/first"
