#!/bin/sh
# Runs the tests on each later Node, and a smaller check on Bun, Deno and bundles. A program on PATH
# (node22, node24, bun, deno, esbuild) is used as it is; any other is installed under build/runtimes.
set -eu
. "$(dirname "$0")/install.sh"
runtimes=$package/../build/runtimes
export DENO_NO_UPDATE_CHECK=1 DO_NOT_TRACK=1

find_node() {
	command -v "node$1" && return
	if [ ! -x "$runtimes/node$1/bin/node" ]; then
		command -v micromamba >/dev/null || { echo "put node$1 or micromamba on PATH" >&2; exit 1; }
		micromamba create --yes --quiet --prefix "$runtimes/node$1" --channel conda-forge "nodejs=$1" >&2
	fi
	echo "$runtimes/node$1/bin/node"
}

# find_other NAME VERSION
find_other() {
	command -v "$1" && return
	if [ ! -x "$runtimes/$1/node_modules/.bin/$1" ]; then
		npm install --silent --no-audit --no-fund --prefix "$runtimes/$1" "$1@$2" >&2
	fi
	echo "$runtimes/$1/node_modules/.bin/$1"
}

for major in 22 24; do
	node=$(find_node $major)
	"$node" --version
	(cd "$package" && "$node" --test --test-reporter=dot --test-force-exit --test-timeout=120000 test/*.test.mjs)
done

cp "$package/test/fixtures/runtime.mjs" "$package/test/fixtures/watch.mjs" .
bun=$(find_other bun 1.5.0)
echo "bun $("$bun" --version)"
"$bun" runtime.mjs "$work/bun.sock" | grep -x ok
(cd "$package" && BUN=$bun node --test --test-reporter=dot --test-force-exit --test-timeout=120000 test/reload.test.mjs)
deno=$(find_other deno 2.9.6)
"$deno" --version | head -n 1
"$deno" run --allow-all runtime.mjs "$work/deno.sock" | grep -x ok
if [ "$(uname)" = Linux ]; then
	"$bun" watch.mjs "$work/bun.sock"
	"$deno" run --allow-all watch.mjs "$work/deno.sock"
fi

# Each bundle is run away from the tree that it was built in, and with that tree gone.
esbuild=$(find_other esbuild 0.25.10)
echo "esbuild $("$esbuild" --version)"
echo 'require("solosock").tryLock(process.argv[2]); console.log("ok")' >lock.cjs
shipped=$work/shipped
mkdir -p "$shipped" "$work/external/node_modules"
"$bun" build --compile runtime.mjs --outfile "$shipped/whole" >/dev/null
"$esbuild" lock.cjs --bundle --platform=node --log-level=error --outfile="$shipped/a/b/inlined.cjs"
"$esbuild" lock.cjs --bundle --platform=node --log-level=error --outfile="$work/external/lock.cjs" --external:solosock
cp -R node_modules/solosock "$work/external/node_modules"
# A bundle in a/b must not load what lies two directories above it.
mv node_modules/solosock/prebuilds "$shipped"
"$bun" build --compile lock.cjs --outfile "$shipped/bare" >/dev/null
cd "$shipped"
rm -r "$work/app"
./whole "$work/whole.sock" | grep -x ok
./bare "$work/bare.sock" 2>&1 | grep '^SolosockError: .* bundled without it: build it again'
node a/b/inlined.cjs "$work/inlined.sock" 2>&1 | grep 'SolosockError: .* bundled without it: mark "solosock" as external'
node "$work/external/lock.cjs" "$work/external.sock" | grep -x ok
