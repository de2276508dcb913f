package caddymodule

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
)

// Headers are added to each request to an upstream, such as its own credential.
// {env.*} and {file.*} in a value are resolved once, and must not be empty.
// Other placeholders are resolved for each request.
type Headers map[string]string

func (hs *Headers) parseLine(d *caddyfile.Dispenser) error {
	var name, value string
	if !d.AllArgs(&name, &value) {
		return usage(d, `header Authorization "Bearer {env.TOKEN}"`)
	}
	if *hs == nil {
		*hs = Headers{}
	}
	if _, twice := (*hs)[http.CanonicalHeaderKey(name)]; twice {
		return d.Errf("header %s is set twice: keep one line", name)
	}
	(*hs)[http.CanonicalHeaderKey(name)] = value
	return located(d, credential.CheckHeaderName(name))
}
