# From the repository's root: docker build -f deploy/Dockerfile -t depgate:VERSION .
# deploy/image.sh assembles an image of the same shape without a container runtime.

# A static glibc resolves names with no libraries beside it from 2.34 on.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Naming the target keeps the flag from procedural macros, which cannot be static.
RUN target=$(rustc --print host-tuple) \
 && RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --bin depgate --bin depgate-gate \
      --target "$target" \
 && cp "target/$target/release/depgate" "target/$target/release/depgate-gate" /

FROM scratch
COPY --from=build /depgate /depgate-gate /
USER 65532:65532
ENTRYPOINT ["/depgate"]
