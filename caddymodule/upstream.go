package caddymodule

import (
	"context"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// upstreamNamespace holds the kinds of upstream, as Caddy guest modules.
const upstreamNamespace = "http.handlers.mcp.upstreams"

// endpointKey is the context key of the URL of the endpoint whose upstream is being provisioned.
type endpointKey struct{}

// loadUpstream gives each endpoint an upstream of its own, even where several inherit one line.
func (h *Handler) loadUpstream(ctx caddy.Context, ep *endpoint) (upstream.Upstream, error) {
	if ep.serving.UpstreamRaw == nil {
		return nextUpstream{h}, nil
	}
	return loadUpstream(ctx, ep.serving, h.site.url+ep.path)
}

func loadUpstream(ctx caddy.Context, s Serving, endpointURL string) (upstream.Upstream, error) {
	ctx.Context = context.WithValue(ctx.Context, endpointKey{}, endpointURL)
	module, err := ctx.LoadModule(&s, "UpstreamRaw")
	if err != nil {
		return nil, err
	}
	up, ok := module.(upstream.Upstream)
	if !ok {
		return nil, fmt.Errorf("%T is not an upstream", module)
	}
	return up, nil
}

// parseUpstream reads `upstream <url>` and `upstream <kind> ...`. The kind's
// module gets the dispenser on the word before its own arguments.
func (s *Serving) parseUpstream(d *caddyfile.Dispenser) error {
	if s.UpstreamRaw != nil {
		return d.Err("a second upstream in one block: give each server an `endpoint` of its own")
	}
	if !d.NextArg() {
		return usage(d, "upstream <url>")
	}
	kind := strings.ToLower(d.Val())
	info, err := caddy.GetModule(upstreamNamespace + "." + kind)
	if err != nil {
		kind = "http"
		info = new(HTTPUpstream).CaddyModule()
		d.Prev()
	}
	module := info.New()
	unmarshaler, ok := module.(caddyfile.Unmarshaler)
	if !ok {
		return d.Errf("upstream %s cannot be written in a Caddyfile", kind)
	}
	if err := unmarshaler.UnmarshalCaddyfile(d); err != nil {
		return err
	}
	s.UpstreamRaw = upstreamJSON(module)
	return nil
}

func upstreamJSON(module caddy.Module) []byte {
	return caddyconfig.JSONModuleObject(module, "kind", module.CaddyModule().ID.Name(), nil)
}
