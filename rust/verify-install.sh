#!/bin/sh
# Installs the crate as a user would, outside the checkout: once from `cargo package`, and
# once from a git URL, which sees only what is committed. Each time it builds a daemon and
# reaches it with curl, before and after a kill -9.
set -eu

crate=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d /tmp/solosock-rust.XXXXXX)
daemon=
trap '[ -z "$daemon" ] || kill -9 "$daemon" || true; rm -rf "$work"' EXIT
export CARGO_TARGET_DIR="$work/target"

serves() {
	"$1" "$socket" >/dev/null &
	daemon=$!
	tries=0
	until [ "$(curl -s -m 60 --unix-socket "$socket" http://localhost/)" = "hello from pid $daemon" ]; do
		tries=$((tries + 1))
		if [ $tries -gt 600 ] || ! kill -0 "$daemon"; then
			echo "curl did not reach $1" >&2
			exit 1
		fi
		sleep 0.1
	done
	timeout 60 "$1" "$socket" 2>&1 | grep -q "is in use by another instance .*: pid $daemon on "
	kill -9 "$daemon"
	wait "$daemon" 2>/dev/null || true
	daemon=
}

# check NAME SOURCE...: a new project that depends on the crate from SOURCE.
check() {
	name=$1
	shift
	cd "$work"
	cargo new --quiet --vcs none "$name"
	cd "$name"
	cargo add --quiet solosock "$@"
	cp "$crate/examples/hello.rs" src/main.rs
	cargo build --quiet
	socket=$work/$name.sock
	serves "$CARGO_TARGET_DIR/debug/$name"
	serves "$CARGO_TARGET_DIR/debug/$name"
	echo "ok: $name"
}

cd "$crate"
cargo package --quiet --locked --allow-dirty --no-verify --package solosock
mkdir "$work/unpacked"
tar -xzf "$CARGO_TARGET_DIR"/package/solosock-*.crate -C "$work/unpacked" --strip-components 1
check from-package --path "$work/unpacked"

# A bare copy, so that a shallow or detached checkout serves as well as any.
git clone --quiet --bare "$crate/.." "$work/solosock.git"
check from-git --git "file://$work/solosock.git"
