ARG GO_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${GO_IMAGE} AS build
# Unset, it is Go's default.
ARG GOPROXY
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Without Go's cache, each build leaves only the binary behind in its layer.
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /tender ./cmd/tender && go clean -cache

# Not an empty image: the local cluster's tasks need a shell, and so does docker-compose.yml.
FROM ${BASE_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tender /usr/local/bin/
RUN install -d -o nobody /var/lib/tender
# Tasks run as the server's user unless they name one, and every agent has this one.
USER nobody
WORKDIR /var/lib/tender
EXPOSE 7050
ENTRYPOINT ["tender"]
