#!/usr/bin/env bash
# Assembles an OCI archive of the image depgate:VERSION. The same binaries always give the same bytes.
#
#   deploy/image.sh STATIC_BINARY ARCHIVE
#
# It takes depgate-gate from beside STATIC_BINARY. Needs Linux and GNU tar.
# The configuration matches deploy/Dockerfile.
set -euo pipefail

fail() {
  echo "image.sh: $*" >&2
  exit 2
}

(($# == 2)) || fail "give a static depgate binary and the archive to write, or run \`make image\`"
binary=$1 archive=$2
gate=$(dirname "$binary")/depgate-gate
for program in "$binary" "$gate"; do
  [[ -x $program ]] || fail "$program is not an executable; \`make image\` builds one"
done
case $(uname -sm) in
  "Linux x86_64") architecture=amd64 ;;
  "Linux aarch64") architecture=arm64 ;;
  *) fail "this needs Linux on x86_64 or aarch64; build deploy/Dockerfile instead" ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/root" "$work/image/blobs/sha256"
install -m 755 "$binary" "$work/root/depgate"
install -m 755 "$gate" "$work/root/depgate-gate"
version=$("$work/root/depgate" --version)
version=${version#depgate }

# pack FOLDER NAME...: a tar with nothing in it of this machine or this moment.
pack() {
  tar --create --file=- --format=ustar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner \
    --mode=u=rwX,go=rX --directory="$1" "${@:2}"
}

digest() { sha256sum <"$1" | cut -d ' ' -f 1; }

# store FILE TYPE: adds a blob, and prints the fields of its descriptor.
store() {
  local hash
  hash=$(digest "$1")
  cp "$1" "$work/image/blobs/sha256/$hash"
  printf '"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%s", "size": %d' "$2" "$hash" "$(wc -c <"$1")"
}

shopt -s inherit_errexit
platform="\"architecture\": \"$architecture\", \"os\": \"linux\""

pack "$work/root" depgate depgate-gate >"$work/layer"
layer=$(store "$work/layer" layer.v1.tar)

cat >"$work/config" <<JSON
{
  $platform,
  "config": {"User": "65532:65532", "Entrypoint": ["/depgate"]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest "$work/layer")"]}
}
JSON
config=$(store "$work/config" config.v1+json)

cat >"$work/manifest" <<JSON
{
  "schemaVersion": 2,
  "mediaType": "application/vnd.oci.image.manifest.v1+json",
  "config": {$config},
  "layers": [{$layer}]
}
JSON
manifest=$(store "$work/manifest" manifest.v1+json)

# containerd takes the name as written here, and looks a pod's `depgate:VERSION` up by its long form.
cat >"$work/image/index.json" <<JSON
{
  "schemaVersion": 2,
  "mediaType": "application/vnd.oci.image.index.v1+json",
  "manifests": [{
    $manifest,
    "platform": {$platform},
    "annotations": {
      "io.containerd.image.name": "docker.io/library/depgate:$version",
      "org.opencontainers.image.ref.name": "$version"
    }
  }]
}
JSON
echo '{"imageLayoutVersion": "1.0.0"}' >"$work/image/oci-layout"

pack "$work/image" blobs index.json oci-layout >"$archive"
echo "Wrote depgate:$version to $archive"
