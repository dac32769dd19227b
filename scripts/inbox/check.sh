#!/usr/bin/env bash
# Type-checks the inbox, and installs axe for its browser tests. It also checks that
# server/inbox/vendor has the libraries of package.json; with --update it copies them there.
set -euo pipefail
cd "$(dirname "$0")"
vendor=../../server/inbox/vendor
npm install --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel=error

copies=$(mktemp -d)
trap 'rm -r "$copies"' EXIT
# copy NAME FILE PACKAGE makes a module that a browser can load, and a file with its types.
copy() {
  sed -e 's|from"preact"|from"./preact.js"|' -e '/^\/\/# sourceMappingURL=/d' "node_modules/$2" >"$copies/$1.js"
  echo "export ${4:-*} from \"$3\";" >"$copies/$1.d.ts"
}
copy preact preact/dist/preact.mjs preact
copy hooks preact/hooks/dist/hooks.mjs preact/hooks
copy htm htm/dist/htm.mjs htm '{ default }'
copy marked marked/lib/marked.esm.js marked
(cd node_modules && tail -n +1 {preact,htm,marked}/LICENSE) >"$copies/licences.txt"

if [ "${1:-}" = --update ]; then
  rm -rf "$vendor"
  cp -r "$copies" "$vendor"
fi
diff --brief --recursive "$copies" "$vendor"
node_modules/.bin/tsc
