package nexthandler

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-reach/caddy-reach/internal/caddyhost"
	"github.com/caddy-reach/caddy-reach/internal/site"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// inbound is the HTTP request on whose behalf later handlers are called.
type inbound struct {
	context.Context //nolint:containedctx // it is that context, with one more value
	w               http.ResponseWriter
	r               *http.Request
	url             url.URL // as it was before later handlers could rewrite it
	next            site.Next
	used            bool // whether the later handlers have had r itself
}

type inboundKey struct{}

// WithRequest returns the request's context, with what [Upstream.Send] needs in order to call next.
func WithRequest(w http.ResponseWriter, r *http.Request, next site.Next) context.Context {
	return &inbound{Context: r.Context(), w: w, r: r, url: *r.URL, next: next}
}

func (in *inbound) Value(key any) any {
	if key == (inboundKey{}) {
		return in
	}
	return in.Context.Value(key)
}

// request returns the HTTP request for one call of the later handlers.
func (in *inbound) request(ctx context.Context, req *upstream.Request) *http.Request {
	r := in.r.WithContext(ctx)
	if req.IsOriginal && !in.used {
		in.used = true
	} else {
		r = in.withOwnState(r, req)
	}

	r.Method = req.HTTPMethod()
	r.Header = req.HTTPHeader()
	req.WriteCredential(r.Header)

	r.Body = http.NoBody
	r.ContentLength = 0
	r.TransferEncoding = nil
	r.Trailer = nil
	if m := req.Message; m != nil {
		// GetBody stays nil: with it, net/http may send a write twice.
		r.Body = io.NopCloser(bytes.NewReader(m.Raw))
		r.ContentLength = int64(len(m.Raw))
	}
	return r
}

// withOwnState gives a request its own placeholders, variables and record of handle
// blocks, which Caddy expects to be used once and by one goroutine.
func (in *inbound) withOwnState(r *http.Request, req *upstream.Request) *http.Request {
	server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	oldRepl := caddyhost.Replacer(r)
	oldVars, _ := r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any)

	repl := caddy.NewReplacer()
	r.URL = new(in.url)
	r = caddyhttp.PrepareRequest(r, repl, in.w, server)
	vars, _ := r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any)
	maps.Copy(vars, oldVars)

	repl.Map(caddyhost.Placeholders(req))
	repl.Map(func(key string) (any, bool) {
		if key == proxyRetries || key == proxyAddress {
			return nil, false // they tell of an earlier attempt
		}
		return oldRepl.Get(key)
	})
	// Placeholders go on reading r, and so the client's own header.
	return r.WithContext(r.Context())
}
