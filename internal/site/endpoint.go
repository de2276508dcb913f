package site

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/codemode"
	"github.com/caddy-reach/caddy-reach/internal/gateway/confirm"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ratelimit"
	"github.com/caddy-reach/caddy-reach/internal/gateway/telemetry"
	"github.com/caddy-reach/caddy-reach/internal/openapi/serve"
	"github.com/caddy-reach/caddy-reach/internal/platform/store"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
	"github.com/caddy-reach/caddy-reach/internal/site/signin"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// scriptPool is the whole process's, so that its bounds hold across sites and reloads.
var scriptPool = sandbox.NewPool(sandbox.DefaultSize())

// EndpointConfig describes an endpoint, but for its servers.
type EndpointConfig struct {
	Path string
	// Aliases are other paths, which are rewritten to Path.
	Aliases []string
	// Limits count a caller's calls to all of the endpoint's servers together.
	Limits []ratelimit.Limit
	// CacheHints is as in [gate.Config].
	CacheHints map[string]time.Duration
	// CodeMode turns code mode on or off. Default: on for an API, else off.
	CodeMode *bool
}

// Endpoint is a URL that clients connect to. Tokens, sessions, rate limits and code mode are its own.
type Endpoint struct {
	Path string
	// Servers are what it serves. There is exactly one.
	Servers []*Server

	site    *Site
	config  EndpointConfig
	aliases []string

	// start sets the rest.
	limiter *ratelimit.Limiter
	// direct is the way in for clients that call tools themselves.
	direct *ingress.Endpoint
	// scripted is the way in through code mode. It is nil where that is off.
	scripted *ingress.Endpoint
}

// AddEndpoint adds an endpoint, to which the caller must then add a server.
func (s *Site) AddEndpoint(cfg EndpointConfig) (_ *Endpoint, err error) {
	e := &Endpoint{site: s, config: cfg}
	e.Path, err = s.claimPath(cfg.Path, e)
	if err != nil {
		return nil, err
	}
	for _, written := range cfg.Aliases {
		alias, err := s.claimPath(written, e)
		if err != nil {
			return nil, err
		}
		e.aliases = append(e.aliases, alias)
	}
	s.Endpoints = append(s.Endpoints, e)
	return e, nil
}

// URL returns the endpoint's whole URL.
func (e *Endpoint) URL() string { return e.site.URL + e.Path }

// HighestCeiling returns the most that the config lets a caller reach on any of the servers.
func (e *Endpoint) HighestCeiling(caller *policy.Caller) policy.Ceiling {
	highest := policy.CeilingNone
	for _, server := range e.Servers {
		highest = highest.Max(server.Policy.Most(caller))
	}
	return highest
}

// combined is an endpoint's servers as one, which is how ingress and code mode see them.
type combined struct {
	tools codemode.Tools
	// api is the HTTP API behind tools, if that is what they are.
	api *serve.Server
	// clients tells callers apart under `sign_in off`.
	clients signin.ClientIdentifier
	// observe reports the scripts and lists that code mode answers itself.
	observe func(*gate.Record)
}

// combine returns the started servers as one. It is the only place that relies on there being just one.
func (e *Endpoint) combine() combined {
	only := e.Servers[0]
	return combined{
		tools:   only.gate,
		api:     only.upstream.API,
		clients: only.upstream.Credentials,
		observe: only.observer.Observe,
	}
}

// start builds the path of a call, from the gates outward. Code mode runs until ctx ends.
func (e *Endpoint) start(ctx context.Context, sessions *ingress.Sessions, approvals *confirm.Approvals) {
	rt := &e.site.runtime
	logger := rt.Logger.With("endpoint", e.URL())
	e.limiter = &ratelimit.Limiter{
		Limits:   e.config.Limits,
		Endpoint: e.URL(),
		Memory:   rt.ReadCounts(e.URL()),
		Store:    store.Of(rt.SignIn.Store.Store),
		Logger:   logger,
	}
	for _, server := range e.Servers {
		server.start(approvals)
	}

	servers := e.combine()
	e.direct = e.newIngress(servers, sessions)
	if e.hasCodeMode(servers) {
		scripts := e.newCodeMode(servers, logger)
		context.AfterFunc(ctx, scripts.Close)
		e.scripted = e.newIngress(servers, sessions)
		e.scripted.Next = scripts
	}
}

func (e *Endpoint) newIngress(servers combined, sessions *ingress.Sessions) *ingress.Endpoint {
	s := e.site
	signsIn := s.oauth() != nil
	var auth ingress.Authenticator = signin.Bearer{Server: s.oauth()}
	if !signsIn {
		auth = signin.External{Values: s.runtime.Host.Values, Clients: servers.clients}
	}
	return &ingress.Endpoint{
		Path:         e.Path,
		Next:         servers.tools,
		Auth:         auth,
		ExternalAuth: !signsIn,
		Confirms:     slices.ContainsFunc(e.Servers, (*Server).confirms),
		Origins:      s.origins,
		MaxBody:      s.maxBody,
		Sessions:     sessions,
		Streams:      &s.streams,
		Observer: &ingressObserver{
			Endpoint: s.runtime.Metrics.Endpoint(e.URL()),
			host:     s.runtime.Host,
			signsIn:  signsIn,
		},
	}
}

// ingressObserver counts an endpoint's requests, and tells the host who makes each.
type ingressObserver struct {
	*telemetry.Endpoint
	host    Host
	signsIn bool
}

func (o *ingressObserver) Identified(r *http.Request, req *upstream.Request) {
	o.host.Publish(r, req, o.signsIn)
}

func (e *Endpoint) hasCodeMode(servers combined) bool {
	if e.config.CodeMode != nil {
		return *e.config.CodeMode
	}
	return servers.api != nil
}

func (e *Endpoint) newCodeMode(servers combined, logger *slog.Logger) *codemode.Server {
	oauth := e.site.oauth()
	return codemode.New(codemode.Config{
		Tools:          servers.tools,
		API:            servers.api,
		Pool:           scriptPool,
		Endpoint:       e.URL(),
		MaxBody:        e.site.maxBody,
		CacheHints:     e.config.CacheHints,
		StepUp:         oauth != nil && oauth.StepUp(),
		Limiter:        e.limiter,
		HighestCeiling: e.HighestCeiling,
		Observe:        servers.observe,
		Logger:         logger,
	})
}

func (e *Endpoint) serveHTTP(w http.ResponseWriter, r *http.Request, next Next) {
	way := e.ingressFor(r.URL)
	asked := r.URL.Path
	if r.URL.RawQuery != "" {
		asked += "?" + r.URL.RawQuery // clients check that the resource's metadata names their very URL
	}

	// A query could change which tools the upstream has, behind the gate's back.
	r.URL.RawQuery = ""
	r.URL.Path = e.Path
	r.URL.RawPath = ""
	r.RequestURI = e.Path
	signin.DropCookies(r.Header)

	ctx := r.Context()
	if slices.ContainsFunc(e.Servers, (*Server).UsesLaterHandlers) {
		ctx = e.site.runtime.LaterHandlers.Attach(w, r, next)
	}
	way.Serve(ctx, w, r, asked)
}

// ingressFor returns the way in for a request. A client can leave code mode, but not enter it.
func (e *Endpoint) ingressFor(u *url.URL) *ingress.Endpoint {
	if e.scripted == nil {
		return e.direct
	}
	if u.RawQuery != "" && strings.EqualFold(u.Query().Get("codemode"), "false") {
		return e.direct
	}
	return e.scripted
}
