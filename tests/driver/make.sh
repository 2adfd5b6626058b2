#!/usr/bin/env bash
# Builds or lints the Go programs of the tests. Paths are absolute.
#
#   tests/driver/make.sh build FILE             the driver
#   tests/driver/make.sh controllers FOLDER     the controllers of Flux and Argo CD, and their CRDs
#   tests/driver/make.sh cert-manager FOLDER    cert-manager, and its chart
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
module() { go list -m -f '{{.Dir}}' "$1"; }

case ${1:-} in
  build) go build "${flags[@]}" -ldflags='-s -w' -o "${2:?name the file to build}" . ;;
  controllers)
    folder=${2:?name the folder to fill}
    flux=(github.com/fluxcd/kustomize-controller github.com/fluxcd/source-controller)
    mkdir -p "$folder/crds"
    go build "${flags[@]}" -ldflags='-s -w' -o "$folder/" "${flux[@]}" ./gitops-servers
    go vet "${flags[@]}" ./gitops-servers
    for each in "${flux[@]}"; do install -m 644 "$(module "$each")"/config/crd/bases/*.yaml "$folder/crds"; done
    argo=$(module github.com/argoproj/argo-cd/v3)
    install -m 644 "$argo"/manifests/crds/*-crd.yaml "$folder/crds"
    # The repo server calls this for every commit.
    install -m 755 "$argo/hack/git-verify-wrapper.sh" "$folder"
    ;;
  cert-manager)
    folder=${2:?name the folder to fill}
    cd ../cert-manager
    go build "${flags[@]}" -ldflags='-s -w' -o "$folder/cert-manager" .
    go vet "${flags[@]}" .
    rm -rf "$folder/chart"
    cp -R "$(module github.com/cert-manager/cert-manager)/deploy/charts/cert-manager" "$folder/chart"
    chmod -R u+w "$folder/chart"
    ;;
  lint)
    "$(go env GOROOT)/bin/gofmt" -d . ../cert-manager
    go vet "${flags[@]}" .
    ;;
  *)
    echo "make.sh: choose from 'build FILE', 'controllers FOLDER', 'cert-manager FOLDER' and 'lint'" >&2
    exit 2
    ;;
esac
