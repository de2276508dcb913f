# The MCP server of the Compose and Kubernetes examples. Build it at the top of the checkout:
#   docker build -f examples/helpdesk/Dockerfile -t helpdesk:dev .
FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod CGO_ENABLED=0 go build -o /helpdesk ./examples/helpdesk

FROM scratch
COPY --from=build /helpdesk /helpdesk
USER 65533:65533
ENTRYPOINT ["/helpdesk"]
