#!/usr/bin/env bash
# Copies into a folder the licences of Go, and of each module and file that the command contains.
#   scripts/licences.sh FOLDER
set -euo pipefail
mkdir -p "${1:?usage: scripts/licences.sh FOLDER}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/compose | sort -u |
  while read -r module dir; do
    mkdir -p "$out/$module"
    find "$dir" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cp {} "$out/$module" \;
    [ -n "$(ls "$out/$module")" ] || echo "warning: $module has no licence file" >&2
  done
cp "$(go env GOROOT)/LICENSE" "$out/go.txt" || echo "warning: this Go keeps its licence elsewhere" >&2
cp internal/catalog/LICENSE.litellm "$out/litellm.txt"
cp server/inbox/vendor/licences.txt "$out/inbox.txt"
chmod -R u+w "$out" # the module cache is read-only
