package caddymodule

import (
	"context"
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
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
	return located(d, checkHeaderName(name))
}

var errRelativeFile = errors.New("{file.…} needs an absolute path, as in {file./run/secrets/token}")

var (
	checkHeaderName = credential.CheckHeaderName
	resolveSetting  = placeholder.Resolve
)

// requestValues returns Caddy's placeholders for a request.
func requestValues(ctx context.Context, req *upstream.Request) credential.Values {
	repl, ok := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	if !ok {
		return nil
	}
	if req.Admission == nil {
		// No client made this request, so nothing has told map and its like who calls.
		repl.Map(placeholders(req))
	}
	return repl
}
