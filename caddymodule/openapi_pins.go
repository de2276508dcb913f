package caddymodule

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/refresh"
)

// pinning describes the upstream for the pins of its servers.
func (u *OpenAPIUpstream) pinning(endpoint string, base *url.URL) refresh.Pinning {
	p := refresh.Pinning{Dir: filepath.Join(dataDir(), "openapi-servers"), Endpoint: endpoint, BaseURL: base}
	for _, settings := range []map[string]string{u.Headers, u.Defaults} {
		for name, text := range settings {
			value, err := resolveSetting(text)
			if err != nil {
				value = text // it is filled in for each request
			}
			p.Sent = append(p.Sent, strings.ToLower(name)+" "+value)
		}
	}
	return p
}
