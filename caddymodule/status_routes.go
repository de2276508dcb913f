package caddymodule

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
)

// surveyLimit bounds a look at an upstream's tools, with its start and its handshakes.
const surveyLimit = 2 * time.Minute

// informing are the handlers that also run before the gate, since later ones
// may read what they set. The others there would ask for credentials.
var informing = []string{"vars", "map", "headers"}

// dryRun takes a request through a server's own routes, with a function in the
// gate's place. Of a server that is not running, it provisions only the handlers
// that the request comes to.
type dryRun struct {
	configured
	ctx     caddy.Context
	atGate  caddyhttp.Middleware
	reached bool
	// mistake is why a handler did not load, which the gate would take for an upstream's failure.
	mistake error
}

// withoutClient calls use with a context in which the endpoint's upstream can be
// reached, though no client has made a request.
func (c configured) withoutClient(ctx caddy.Context, ep *endpoint, use func(context.Context) error) error {
	var cancel func()
	ctx.Context, cancel = context.WithTimeout(ctx.Context, surveyLimit)
	defer cancel()
	if !needsRoutes(ep.serving.UpstreamRaw) || c.server == nil {
		return use(ctx)
	}
	run := &dryRun{configured: c, ctx: ctx.WithValue(caddyhttp.ServerCtxKey, c.server)}
	run.atGate = func(next caddyhttp.Handler) caddyhttp.Handler {
		return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error { return use(withNext(w, r, next)) })
	}
	routes, err := run.provision(c.server.Routes)
	if err != nil {
		return err
	}
	chain := routes.Compile(caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil }))
	for _, host := range c.hosts() {
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, c.site.url+ep.path, http.NoBody)
		if err != nil {
			return err
		}
		if r.URL.Scheme == "https" {
			r.TLS = &tls.ConnectionState{ServerName: r.URL.Hostname()}
		}
		r.Host, r.RemoteAddr, r.URL.Scheme, r.URL.Host = host, "127.0.0.1:0", "", ""
		w := &capture{header: http.Header{}}
		if err = chain.ServeHTTP(w, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, c.server)); run.reached || err != nil {
			return cmp.Or(run.mistake, err)
		}
	}
	return errors.New("no route of the config leads a plain request for this endpoint to its mcp directive")
}

// needsRoutes reports whether an upstream is the site's later handlers, or has
// a header that an earlier one may fill in.
func needsRoutes(upstream json.RawMessage) bool {
	names := placeholder.Names(string(rawjson.Get(upstream, "headers")))
	return upstream == nil || slices.ContainsFunc(names, func(name string) bool {
		return !placeholder.In("{"+name+"}") || strings.HasPrefix(name, "http.vars.")
	})
}

// hosts returns the names that the site may have: behind a tunnel it is not the public URL's.
func (c configured) hosts() []string {
	_, public, _ := strings.Cut(c.site.url, "://")
	hosts := []string{public}
	for _, route := range c.server.Routes {
		names, _ := readMatchers(route)
		for _, name := range names {
			hosts = append(hosts, strings.ReplaceAll(caddy.NewReplacer().ReplaceKnown(name, ""), "*", "any"))
		}
	}
	return hosts
}

func (run *dryRun) provision(routes caddyhttp.RouteList) (caddyhttp.RouteList, error) {
	routes = slices.Clone(routes)
	for i := range routes {
		var steps []caddyhttp.MiddlewareHandler
		for _, h := range routes[i].Handlers {
			steps = append(steps, &step{dryRun: run, kind: caddy.GetModuleName(h), handler: h})
		}
		for _, raw := range routes[i].HandlersRaw {
			steps = append(steps, &step{dryRun: run, kind: rawjson.Text(raw, "handler"), handler: decodeHandler(raw), raw: raw})
		}
		routes[i].Handlers, routes[i].HandlersRaw = steps, nil
	}
	return routes, routes.Provision(run.ctx)
}

// step is one handler of a dry run.
type step struct {
	*dryRun
	kind    string
	handler caddyhttp.MiddlewareHandler
	raw     json.RawMessage // until the handler is provisioned
	inner   caddyhttp.RouteList
}

func (s *step) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	switch h := s.handler.(type) {
	case *Handler:
		if h.PublicURL != s.PublicURL {
			return nil
		}
		s.reached = true
		return s.atGate(next).ServeHTTP(w, r)
	case *caddyhttp.Subroute:
		return s.enter(h.Routes, w, r, next)
	case *caddyhttp.Invoke:
		if named := s.server.NamedRoutes[h.Name]; named != nil {
			return s.enter(caddyhttp.RouteList{*named}, w, r, next)
		}
		return s.fail(fmt.Errorf("there is no route %s", h.Name))
	}
	if !s.reached && !slices.Contains(informing, s.kind) {
		return next.ServeHTTP(w, r)
	}
	if err := s.load(); err != nil {
		return s.fail(err)
	}
	return s.handler.ServeHTTP(w, r, next)
}

func (s *step) enter(routes caddyhttp.RouteList, w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) (err error) {
	if s.inner == nil {
		s.inner, err = s.provision(routes)
		if err != nil {
			return s.fail(err)
		}
	}
	return s.inner.Compile(next).ServeHTTP(w, r)
}

func (s *step) fail(err error) error {
	s.mistake = fmt.Errorf("%s: %w", s.kind, err)
	return caddyhttp.Error(http.StatusInternalServerError, s.mistake)
}

func (s *step) load() error {
	if s.raw == nil {
		return nil
	}
	if bytes.Contains(s.raw, []byte(`"client_certificate_automate"`)) {
		return errors.New("only a running server manages a client certificate: give tls_client_auth a certificate file and a key file")
	}
	module, err := s.ctx.LoadModuleByID("http.handlers."+s.kind, rawjson.Set(s.raw, rawjson.M("handler", nil)))
	if handler, ok := module.(caddyhttp.MiddlewareHandler); ok && err == nil {
		s.handler, s.raw = handler, nil
		return nil
	}
	return cmp.Or(err, errors.New("it is not a handler"))
}
