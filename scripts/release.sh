#!/usr/bin/env bash
# Builds the release archives into dist/.
#   scripts/release.sh VERSION [OS/ARCH...]
set -euo pipefail
cd "$(dirname "$0")/.."
version=${1:?usage: scripts/release.sh VERSION [OS/ARCH...]}
shift
[ $# -gt 0 ] || set -- {linux,darwin,windows}/{amd64,arm64}

rm -rf dist
for target; do
  os=${target%/*} arch=${target#*/}
  name=compose_${version#v}_${os}_$arch
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
    go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/compose
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch scripts/licences.sh "dist/$name/licenses"
  git ls-files -z LICENSE README.md CONTRIBUTING.md docs examples ':!docs/*.go' | tar -c --null -T - | tar -x -C "dist/$name"
  if [ "$os" = windows ]; then
    (cd dist && zip -qr "$name.zip" "$name")
  else
    tar -czf "dist/$name.tar.gz" -C dist "$name"
  fi
  rm -r "dist/$name"
done
(cd dist && shasum -a 256 compose_* >SHA256SUMS && cat SHA256SUMS)
