#!/usr/bin/env bash
# Makes the files of a release, in DIST.
#
#   deploy/dist.sh archive BINARY OS ARCH    packs one binary; OS and ARCH are spelled as for Go
#   deploy/dist.sh finish                    adds the chart, the SBOM, the krew manifest and the checksums
#
#   DIST      the folder; default target/dist
#   IMAGE     the image's repository, for the chart; default depgate
#   HOMEPAGE  the project's page, under which the release is published; default file:// and DIST itself
#   HELM, SYFT  the programs to use
set -euo pipefail

cd "$(dirname "$0")/.."
mkdir -p "${DIST:=target/dist}"
dist=$(cd "$DIST" && pwd)
version=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
  echo "dist.sh: $*" >&2
  exit 2
}

# program OS
program() { if [[ $1 == windows ]]; then echo depgate.exe; else echo depgate; fi; }

archive() {
  (($# == 3)) || fail "give BINARY OS ARCH, as in target/release/depgate linux amd64"
  cp "$1" "$work/$(program "$2")"
  cp LICENSE "$work"
  tar -czf - -C "$work" "$(program "$2")" LICENSE >"$dist/depgate-$version-$2-$3.tar.gz"
}

chart() {
  cp -r deploy/chart "$work/chart"
  cp -r deploy/platforms "$work/chart"
  sed -i "s|^  repository: depgate\$|  repository: ${IMAGE:-depgate}|" "$work/chart/values.yaml"
  [[ -z ${HOMEPAGE:-} ]] || sed -i "s|runbookUrl: |&$HOMEPAGE/blob/v$version/|" "$work/chart/values.yaml"
  "${HELM:-helm}" package "$work/chart" --version "$version" --app-version "$version" --destination "$dist" >/dev/null
}

krew() {
  local file os arch downloads=${HOMEPAGE:+$HOMEPAGE/releases/download/v$version}
  cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: depgate
spec:
  version: v$version
  homepage: ${HOMEPAGE:-file://$dist}
  shortDescription: Order any objects with a depends-on annotation
  platforms:
YAML
  for file in "$dist/depgate-$version"-*.tar.gz; do
    IFS=- read -r os arch <<<"$(basename "${file#"$dist/depgate-$version-"}" .tar.gz)"
    cat <<YAML
    - selector: {matchLabels: {os: $os, arch: $arch}}
      uri: ${downloads:-file://$dist}/$(basename "$file")
      sha256: $(sha256sum <"$file" | cut -d ' ' -f 1)
      bin: $(program "$os")
YAML
  done
}

finish() {
  compgen -G "$dist/depgate-$version-*.tar.gz" >/dev/null || fail "$DIST has no binary of $version; run 'archive' first"
  chart
  # Every crate of the lock file, those of the tests too.
  SYFT_CHECK_FOR_APP_UPDATE=false "${SYFT:-syft}" scan file:Cargo.lock --quiet --source-name depgate \
    --source-version "$version" --output "spdx-json=$dist/depgate-$version.spdx.json"
  krew >"$dist/depgate-krew.yaml"
  (cd "$dist" && sha256sum depgate-* >SHA256SUMS)
  ls "$dist"
}

case ${1:-} in
  archive) archive "${@:2}" ;;
  finish) finish ;;
  *) fail "give 'archive' or 'finish', or run 'make dist'" ;;
esac
