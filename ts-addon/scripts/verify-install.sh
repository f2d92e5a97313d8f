#!/bin/sh
# Uses the tarball as a new user would: the manual's quick start, reached by curl.
set -eu
. "$(dirname "$0")/install.sh"

bin=$package/node_modules/.bin
"$bin/publint" run --strict "$tarball"
"$bin/attw" --no-definitely-typed --format ascii "$tarball"
for file in README.md LICENSE; do test -s "node_modules/solosock/$file"; done

sock=$work/hello.sock
node -e 'import(process.argv[1]).then(({ example }) => console.log(example("Quick start", process.argv[2])))' \
	"$package/test/support.mjs" "$sock" >hello.mjs

start() {
	node hello.mjs &
	daemon=$!
	tries=0
	until curl --silent --fail --max-time 60 --unix-socket "$sock" http://localhost/ | grep "hello from $daemon"; do
		[ $((tries += 1)) -lt 600 ] || { echo "the daemon never answered" >&2; exit 1; }
		sleep 0.1
	done
}

start
# A second instance, by require this time.
node -e 'require("solosock").tryLock(process.argv[1])' "$sock" 2>&1 | grep "^SolosockError: .*: pid $daemon on"
kill -9 "$daemon"
wait "$daemon" || true

# The remedy for a missing binary must work from the installed files alone.
rm -r node_modules/solosock/prebuilds
node node_modules/solosock/native/build.mjs
start
kill "$daemon"
wait "$daemon"
daemon=
test ! -e "$sock"
echo "the installed package works"
