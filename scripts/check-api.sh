#!/usr/bin/env bash
# Fails if a public package of the working tree would break a program that was
# written against a commit. It needs apidiff, from golang.org/x/exp, on PATH.
#   scripts/check-api.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/.."
commit=${1:?usage: scripts/check-api.sh COMMIT}
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/source"
git archive "$commit" | tar -x -C "$work/source"
find "$work/source" -name '*_test.go' -delete # a package of tests alone cannot be imported
(cd "$work/source" && apidiff -m -w "$work/released" "$module")

# apidiff exits with 0 whatever it finds, and names each internal package that it skips.
apidiff -m -incompatible "$work/released" "$module" >"$work/breaks" 2> >(grep -v '^Ignoring internal package' >&2)
if [ -s "$work/breaks" ]; then
  echo "These changes break programs that were written against $commit:"
  cat "$work/breaks"
  exit 1
fi
