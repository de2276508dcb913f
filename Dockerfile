# The sidecar: see docs/sidecar.md. `make image` builds the same image with no daemon.
FROM --platform=$BUILDPLATFORM golang:1.26.8-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends jq
WORKDIR /src
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    ARCH=$TARGETARCH VERSION=$VERSION scripts/rootfs /rootfs

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.version=$VERSION
COPY --from=build /rootfs/etc /etc
COPY --from=build /rootfs/usr /usr
COPY --from=build --chown=65532:65532 /rootfs/data /data
ENV PATH=/usr/bin HOME=/data TMPDIR=/data XDG_DATA_HOME=/data
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 8080/tcp 9090/tcp
HEALTHCHECK --interval=10s CMD ["caddy","mcp","sidecar","ready"]
ENTRYPOINT ["caddy"]
CMD ["mcp","sidecar"]
