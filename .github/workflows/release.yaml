# Publishes a release for each tag vX.Y.Z.
# It needs the repository variable REGISTRY, the host of an OCI registry. For a registry that does not take the
# workflow's own token, also set the variable REGISTRY_USER and the secret REGISTRY_TOKEN.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version, and there is a registry
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml || { echo "Cargo.toml has another version"; exit 1; }
          [[ -n $REGISTRY ]] || { echo "Set the repository variable REGISTRY"; exit 1; }
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: .ci/run
      - run: make test-gitops test-image

  build:
    needs: check
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, os: linux, arch: amd64, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, os: linux, arch: arm64, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, os: darwin, arch: amd64, target: x86_64-apple-darwin}
          - {runner: macos-15, os: darwin, arch: arm64, target: aarch64-apple-darwin}
          - {runner: windows-2022, os: windows, arch: amd64, target: x86_64-pc-windows-msvc, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --target ${{ matrix.target }} && rustup default 1.95
      - if: matrix.os == 'linux'
        run: make image && mkdir -p target/dist && cp target/depgate-image.tar target/dist/depgate-image-${{ matrix.arch }}.tar
      - if: matrix.os != 'linux'
        run: cargo build --release --locked --package depgate --target ${{ matrix.target }}
      - run: deploy/dist.sh archive target/${{ matrix.target }}/release/depgate${{ matrix.suffix }} ${{ matrix.os }} ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}-${{ matrix.arch }}
          path: target/dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      HOMEPAGE: ${{ github.server_url }}/${{ github.repository }}
      HELM: .tools/helm3/bin/helm
      SYFT: .tools/syft/bin/syft
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v4
        with:
          path: target/dist
          merge-multiple: true
      - name: Name the image and the version
        run: |
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - run: tests/tools.sh helm3 syft && deploy/dist.sh finish
      - name: Log in
        env:
          NAME: ${{ vars.REGISTRY_USER || github.actor }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          docker login "$REGISTRY" --username "$NAME" --password-stdin <<<"$TOKEN"
          "$HELM" registry login "$REGISTRY" --username "$NAME" --password-stdin <<<"$TOKEN"
      - name: Push the image for both architectures, and the chart
        run: |
          for arch in amd64 arm64; do
            skopeo copy "oci-archive:target/dist/depgate-image-$arch.tar" "docker://$IMAGE:$VERSION-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
          "$HELM" push "target/dist/depgate-$VERSION.tgz" "oci://$IMAGE/charts"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
