# From the repository's root: docker build -f deploy/Dockerfile -t depgate:VERSION .
# deploy/image.sh assembles an image of the same shape without a container runtime.

# A static glibc resolves names with no libraries beside it from 2.34 on.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Naming the target keeps the flag from procedural macros, which cannot be static.
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo rustc --release --locked --package depgate --bin depgate \
      --target "$target" -- -C relocation-model=static \
 && cp "target/$target/release/depgate" /depgate

FROM scratch
COPY --from=build /depgate /depgate
USER 65532:65532
ENTRYPOINT ["/depgate"]
