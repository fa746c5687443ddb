# pgthaw's one image: operator, Jobs and CLI. It holds the program, the libraries that the program
# links to and a CA bundle, and has no shell.
#
#   docker build -f Containerfile -t pgthaw:0.1.0 .
#
# For a program that is already built, with no base image to pull:
#
#   operator/image-root.sh target/release/pgthaw DIR
#   docker build -f Containerfile -t pgthaw:0.1.0 --target prebuilt DIR
ARG BUILDER=rust:1.100-bookworm

FROM scratch AS base
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/pgthaw"]

FROM base AS prebuilt
COPY . /

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && operator/image-root.sh target/release/pgthaw /image

FROM base
COPY --from=build /image/ /
