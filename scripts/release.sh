# shellcheck shell=bash
# What the release scripts share. They run at the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

need() {
	for program; do
		command -v "$program" >/dev/null || {
			echo "$0 needs $program, which is not on PATH" >&2
			exit 1
		}
	done
}
need go jq

version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9._-]*$ ]] || {
	echo "VERSION is part of file names and an image tag: use letters, digits, dots and dashes, as in v1.2.3" >&2
	exit 1
}

# xcaddy's own defaults and the version, so that all these builds share one cache.
export CGO_ENABLED=0
tags=$(jq -r '.tags | join(",")' xcaddy.json)
ldflags="-w -s -X github.com/caddyserver/caddy/v2.CustomVersion=caddy-reach/$version"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# compile OS ARCH FILE
compile() { GOOS=$1 GOARCH=$2 go build -trimpath -tags "$tags" -ldflags "$ldflags" -o "$3" ./cmd/caddy; }
