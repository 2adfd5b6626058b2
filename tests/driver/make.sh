#!/usr/bin/env bash
# Builds or lints the driver.
#
#   tests/driver/make.sh build FILE     (an absolute path)
#   tests/driver/make.sh lint
set -euo pipefail

cd "$(dirname "$0")/../.."
tests/tools.sh go
tools=${DEPGATE_TOOLS:-.tools}
[[ -d $tools/go/bin ]] && PATH=$(cd "$tools/go/bin" && pwd):$PATH
cd tests/driver

# Any go since 1.21 fetches this release as a module, unless it is that release.
export GOTOOLCHAIN=go1.27.3 CGO_ENABLED=0
# Unoptimised code compiles sooner. vet takes the same flags, so that it shares the build's cache.
flags=(-buildvcs=false '-gcflags=all=-N -l -dwarf=false')

case ${1:-} in
  build) go build "${flags[@]}" -ldflags='-s -w' -o "${2:?name the file to build}" . ;;
  lint)
    "$(go env GOROOT)/bin/gofmt" -d .
    go vet "${flags[@]}" .
    ;;
  *)
    echo "make.sh: choose from 'build FILE' and 'lint'" >&2
    exit 2
    ;;
esac
