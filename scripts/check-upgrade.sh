#!/usr/bin/env bash
# Fails if the working tree cannot take over from the command as it was at a commit, or
# from a program that was written against that commit. It needs PostgreSQL.
#   scripts/check-upgrade.sh COMMIT [FLAGS OF go test]
set -euo pipefail
cd "$(dirname "$0")/.."
commit=$(git rev-parse "${1:?usage: scripts/check-upgrade.sh COMMIT}^{commit}")
shift
program=scripts/upgrade/testdata/program
bin=$(mktemp -d)
trap 'rm -rf "$bin"' EXIT

# Go's cache goes by a package's path, so the release is always built in the same folder.
source=${XDG_CACHE_HOME:-$HOME/.cache}/compose-ci/release-$commit
rm -rf "$source"
mkdir -p "$source/$program"
git archive "$commit" | tar -x -C "$source"
cp "$program"/*.go "$source/$program"

go build -C "$source" -buildvcs=false -ldflags=-w -o "$bin/old/" ./cmd/compose "./$program"
go build -buildvcs=false -ldflags=-w -o "$bin/new/" ./cmd/compose "./$program"

# The program's store passes the release's storetest, and today's.
go test -C "$source" "./$program"
go test "./$program"

go test -tags upgrade -count 1 -parallel 4 ./scripts/upgrade "$@" -args -old "$bin/old" -new "$bin/new"
