# Sourced by the other scripts. Installs the packed package into $work/app, outside the checkout.

package=$(cd "$(dirname "$0")/.." && pwd)
# Under /tmp, since a socket path must be short.
work=$(mktemp -d /tmp/solosock.XXXXXX)
daemon=
trap '[ -z "$daemon" ] || kill -9 "$daemon" 2>/dev/null; rm -rf "$work"' EXIT

(cd "$package" && npm pack --silent --ignore-scripts --pack-destination "$work" >/dev/null)
tarball=$(echo "$work"/solosock-*.tgz)
mkdir "$work/app"
cd "$work/app"
echo '{"private": true}' >package.json
npm install --silent --ignore-scripts --offline --no-audit --no-fund "$tarball"
