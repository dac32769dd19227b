#!/usr/bin/env bash
# Runs each fuzz target for TIME (30s), one after another. PATTERN is a regular expression
# that picks targets by their folder and name, such as "spec FuzzLoad".
# Go saves an input that fails in the package's testdata/fuzz, where `go test` runs it again.
#   scripts/fuzz.sh [TIME] [PATTERN]
set -euo pipefail
cd "$(dirname "$0")/.."
time=${1:-30s}
pattern=${2:-.}

targets=$(git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' |
  sed -E 's|/[^/]*:func | |' | grep -E -- "$pattern") || {
  echo "No fuzz target matches $pattern." >&2
  exit 2
}

log=$(mktemp)
trap 'rm -f "$log"' EXIT

failed=()
while read -r folder name; do
  echo "== $folder $name"
  # By default, shortening one input may take a minute.
  go test "./$folder" -run '^$' -fuzz "^$name\$" -fuzztime "$time" -fuzzminimizetime 100x </dev/null | tee "$log" && continue
  # On a busy machine Go sometimes reports the end of the time as a failure, with this line alone.
  grep -qx ' *context deadline exceeded' "$log" || failed+=("$folder $name")
done <<<"$targets"

if [ ${#failed[@]} -gt 0 ]; then
  printf 'Failed: %s\n' "${failed[@]}"
  exit 1
fi
