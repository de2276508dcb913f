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

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/policy"
)

// informing are the handlers that also run before the gate, since later ones
// may read what they set. The others there would ask for credentials.
var informing = []string{"vars", "map", "headers"}

// dryRun takes a request through a server's own routes, with a function in the
// gate's place. It provisions only the handlers that the request comes to.
type dryRun struct {
	configured
	ctx     caddy.Context
	atGate  caddyhttp.Middleware
	reached bool
	// mistake is why a handler did not load, which the gate would take for an upstream's failure.
	mistake error
}

// behindGate calls use with a context in which nextUpstream works as in a running server.
func (c configured) behindGate(ctx caddy.Context, ep *endpoint, caller *policy.Caller, use func(context.Context) error) error {
	if err := c.placeIn(c.server); err != nil {
		return err
	}
	run := &dryRun{configured: c, ctx: ctx.WithValue(caddyhttp.ServerCtxKey, c.server)}
	run.atGate = func(next caddyhttp.Handler) caddyhttp.Handler {
		return caddyhttp.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) error { return use(ep.standInFor(r, caller, next)) })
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
		w := new(capture)
		if err = chain.ServeHTTP(w, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, c.server)); run.reached || err != nil {
			return cmp.Or(run.mistake, err)
		}
	}
	return errors.New("no route of the config leads a plain request for this endpoint to its mcp directive")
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
		for _, raw := range routes[i].HandlersRaw {
			routes[i].Handlers = append(routes[i].Handlers, &step{dryRun: run, raw: raw})
		}
		routes[i].HandlersRaw = nil
	}
	return routes, routes.Provision(run.ctx)
}

// step is a handler that is loaded when a request first comes to it.
type step struct {
	*dryRun
	raw    json.RawMessage
	loaded caddyhttp.MiddlewareHandler
}

func (s *step) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) (err error) {
	kind := rawjson.Text(s.raw, "handler")
	switch {
	case kind == "mcp" && rawjson.Text(s.raw, "public_url") == s.PublicURL:
		s.reached = true
		return s.atGate(next).ServeHTTP(w, r)
	case kind == "mcp":
		return nil // another site's
	case !s.reached && kind != "subroute" && kind != "invoke" && !slices.Contains(informing, kind):
		return next.ServeHTTP(w, r)
	case s.loaded == nil:
		if s.loaded, err = s.load(kind); err != nil {
			s.mistake = fmt.Errorf("%s: %w", kind, err)
			return caddyhttp.Error(http.StatusInternalServerError, s.mistake)
		}
	}
	return s.loaded.ServeHTTP(w, r, next)
}

func (s *step) load(kind string) (_ caddyhttp.MiddlewareHandler, err error) {
	switch h := decodeHandler(s.raw).(type) {
	case *caddyhttp.Subroute:
		h.Routes, err = s.provision(h.Routes)
		h.Errors = nil // the gate gets the error itself
		return h, err
	case *caddyhttp.Invoke:
		named := s.server.NamedRoutes[h.Name]
		if named == nil {
			return nil, fmt.Errorf("there is no route %s", h.Name)
		}
		routes, err := s.provision(caddyhttp.RouteList{*named})
		return &caddyhttp.Subroute{Routes: routes}, err
	}
	if bytes.Contains(s.raw, []byte(`"client_certificate_automate"`)) {
		return nil, errors.New("only a running server manages a client certificate: give tls_client_auth a certificate file and a key file")
	}
	module, err := s.ctx.LoadModuleByID("http.handlers."+kind, rawjson.Set(s.raw, rawjson.M("handler", nil)))
	handler, _ := module.(caddyhttp.MiddlewareHandler)
	return handler, err
}
