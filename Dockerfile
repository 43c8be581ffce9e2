# For those who have a Docker engine. `make image` builds an image without one.
FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package celld-operator && scripts/image-root target/release/celld-operator /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/bin/celld-operator"]
