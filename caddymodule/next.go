package caddymodule

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/caddy-reach/caddy-reach/internal/caddyhost/topology"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// nextUpstream is the Upstream made of whatever handlers follow mcp.
type nextUpstream struct{ handler *Handler }

// Credential implements upstream.CredentialSource.
func (u nextUpstream) Credential(ctx context.Context, req *upstream.Request) (upstream.Credential, error) {
	return u.handler.nextCredentials.Credential(ctx, req)
}

// ClientIdentity tells apart the clients whose headers later handlers pass on.
func (u nextUpstream) ClientIdentity(authorization string, request credential.Values) string {
	return u.handler.nextCredentials.ClientIdentity(authorization, request)
}

// credentialsBehind returns what the handlers behind the gate tell the upstream.
func credentialsBehind(behind topology.Behind) *credential.Source {
	source, _ := credential.New(credential.Config{ // only Headers can be wrong
		Secrets:              credential.InHeaders(behind.EarlierHeaders),
		ProxyHeaders:         behind.Headers,
		Placeholders:         behind.Placeholders,
		ForwardAuthorization: true,
		Values:               requestValues,
	})
	return source
}

// inbound is the HTTP request on whose behalf later handlers are called.
type inbound struct {
	context.Context //nolint:containedctx // it is that context, with one more value
	w               http.ResponseWriter
	r               *http.Request
	url             url.URL // as it was before later handlers could rewrite it
	next            caddyhttp.Handler
	used            bool
}

type inboundKey struct{}

func withNext(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) context.Context {
	return &inbound{Context: r.Context(), w: w, r: r, url: *r.URL, next: next}
}

func (in *inbound) Value(key any) any {
	if key == (inboundKey{}) {
		return in
	}
	return in.Context.Value(key)
}

// reverse_proxy sets the first when it has run, and the second when it has chosen an upstream.
const proxyRetries, proxyAddress = "http.reverse_proxy.retries", "http.reverse_proxy.upstream.address"

var errNothingFollows = wire.Errorf(http.StatusBadGateway, wire.CodeInternal,
	"No handler after mcp answered for this endpoint. The operator must add reverse_proxy, or an upstream line.")

func (u nextUpstream) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	in, ok := ctx.Value(inboundKey{}).(*inbound)
	if !ok {
		return errNothingFollows
	}
	return upstream.FollowRedirects(func(target *url.URL) (*url.URL, error) {
		r := in.request(ctx, req)
		u.handler.setNextHost(r)
		if target != nil {
			// Handlers route by Path, and net/http sends Opaque: so the request
			// goes to the same upstream as before, at the path that it named.
			r.URL.Opaque, r.URL.RawQuery = target.EscapedPath(), target.RawQuery
		}
		err := serveNext(in.next, r, sink)
		if _, redirected := errors.AsType[*upstream.Redirect](err); !redirected {
			return nil, err
		}
		asked := &url.URL{Path: r.URL.Path}
		asked.Host, _ = replacer(r).GetString("http.reverse_proxy.upstream.hostport")
		if target != nil {
			asked.Path = target.Path
		}
		return asked, err
	})
}

// request returns the HTTP request for one call of the later handlers.
func (in *inbound) request(ctx context.Context, req *upstream.Request) *http.Request {
	r := in.r.WithContext(ctx)
	if !req.IsOriginal || in.used {
		r = in.afresh(r, req)
	} else {
		in.used = true
	}
	r.Method, r.Header = req.HTTPMethod(), req.HTTPHeader()
	req.WriteCredential(r.Header)
	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = http.NoBody, 0, nil, nil
	if m := req.Message; m != nil {
		// GetBody stays nil: with it, net/http may send a write twice.
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(m.Raw)), int64(len(m.Raw))
	}
	return r
}

// afresh gives a request its own placeholders, variables and record of handle
// blocks, which Caddy expects to be used once and by one goroutine.
func (in *inbound) afresh(r *http.Request, req *upstream.Request) *http.Request {
	server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	oldRepl, repl := replacer(r), caddy.NewReplacer()
	oldVars, _ := r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any)
	r.URL = new(in.url)
	r = caddyhttp.PrepareRequest(r, repl, in.w, server)
	vars, _ := r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any)
	maps.Copy(vars, oldVars)
	repl.Map(placeholders(req))
	repl.Map(func(key string) (any, bool) {
		if key == proxyRetries || key == proxyAddress {
			return nil, false // they tell of an earlier attempt
		}
		return oldRepl.Get(key)
	})
	// Placeholders go on reading r, and so the client's own header.
	return r.WithContext(r.Context())
}

func serveNext(next caddyhttp.Handler, r *http.Request, sink upstream.Sink) (err error) {
	w := &capture{reply: upstream.HTTPResponse{Sink: sink}}
	defer func() {
		// This is how reverse_proxy says that the body was cut.
		if p := recover(); p == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			err = w.reply.End(io.ErrUnexpectedEOF)
		} else if p != nil {
			panic(p)
		}
	}()
	err = next.ServeHTTP(w, r)
	switch {
	case w.begun && err == nil:
		return w.reply.End(nil)
	case r.Context().Err() != nil:
		return r.Context().Err()
	case w.begun:
		return w.reply.End(err)
	case err == nil:
		return errNothingFollows
	}
	return handlerFailure(r, err)
}

func handlerFailure(r *http.Request, err error) error {
	failure := retrypolicy.Classify(err)
	_, proxied := replacer(r).Get(proxyRetries)
	_, chosen := replacer(r).Get(proxyAddress)
	failure.NeverSent = failure.NeverSent || errors.As(err, new(reverseproxy.DialError)) || proxied && !chosen
	handlerErr, _ := errors.AsType[caddyhttp.HandlerError](err)
	switch status := handlerErr.StatusCode; {
	case failure.NeverSent || status == http.StatusBadGateway: // no answer
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		return wire.Errorf(http.StatusBadGateway, wire.CodeInternal, "A handler after mcp refused the request with HTTP %d.", status)
	default:
		failure.Status = max(status, http.StatusInternalServerError)
	}
	return failure
}

// capture is the ResponseWriter of later handlers.
type capture struct {
	reply  upstream.HTTPResponse
	header http.Header
	begun  bool
}

const statusClientLeft = 499 // reverse_proxy's word for it

func (c *capture) Header() http.Header {
	if c.header == nil {
		c.header = make(http.Header)
	}
	return c.header
}

func (c *capture) WriteHeader(status int) {
	if c.begun || status < http.StatusOK || status == statusClientLeft {
		return
	}
	c.reply.Begin(status, c.Header())
	c.begun, c.header = true, nil // trailers are not passed on
}

func (c *capture) Write(p []byte) (int, error) {
	c.WriteHeader(http.StatusOK)
	return c.reply.Write(p)
}

func (c *capture) Flush() {
	c.WriteHeader(http.StatusOK)
	c.reply.Flush()
}
