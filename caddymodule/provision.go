package caddymodule

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-reach/caddy-reach/internal/admin/status"
	"github.com/caddy-reach/caddy-reach/internal/caddyhost/topology"
	"github.com/caddy-reach/caddy-reach/internal/gateway/confirm"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/platform/page"
	"github.com/caddy-reach/caddy-reach/internal/platform/store"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// check resolves the config's placeholders and checks it.
func (h *Handler) check() (*site, error) {
	publicURL, err := caddy.NewReplacer().ReplaceOrErr(h.PublicURL, true, true)
	if err != nil {
		return nil, fmt.Errorf("the public URL: %w", err)
	}
	return h.newSite(publicURL, fromEnvironment)
}

func (h *Handler) provision(ctx caddy.Context) (err error) {
	h.site, err = h.check()
	if err != nil {
		return err
	}
	h.firstRequest = func() {}
	h.nextCredentials = credentialsBehind(topology.Behind{})
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		h.firstRequest = sync.OnceFunc(func() { tuneProxies(server, h.PublicURL) })
		if err = h.placeIn(server); err != nil {
			return err
		}
	}
	metrics, err := newMetrics(ctx.GetMetricsRegistry())
	if err != nil {
		return err
	}
	resources := make([]oauthsrv.Resource, len(h.site.endpoints))
	for i, ep := range h.site.endpoints {
		resources[i] = oauthsrv.Resource{Path: ep.path, Aliases: ep.aliases, Ceiling: ep.policy.Most}
	}
	// This config is checked against the store as the running one leaves it, and may be the fix for its failure.
	_ = awaitRunningConfig()
	h.access, err = h.SignIn.provision(ctx, h.site.url, resources, metrics.oauthEvent)
	if err != nil {
		return err
	}
	for _, file := range h.site.locks {
		file.Watch(ctx, ctx.Slogger())
	}
	upstreams := make([]upstream.Upstream, len(h.site.endpoints))
	for i, ep := range h.site.endpoints {
		upstreams[i], err = h.loadUpstream(ctx, ep)
		if err != nil {
			return fmt.Errorf("endpoint %s: %w", ep.path, err)
		}
	}
	h.startup, err = startWhenAccepted(ctx, func(ctx startContext) error {
		return h.startSite(ctx, upstreams, metrics)
	})
	return err
}

// startSite opens the store for writing and starts the endpoints. It can no
// longer fail the load, so every check of the config belongs in provision.
func (h *Handler) startSite(ctx startContext, upstreams []upstream.Upstream, metrics *metrics) error {
	if err := h.access.start(ctx, ctx.Logger()); err != nil {
		return err
	}
	key, err := h.access.store.Secret(ctx, "mcp-session")
	if err != nil {
		return err
	}
	shared := parts{sessions: ingress.NewSessions(key), metrics: metrics}
	shared.approvals, err = confirm.New(ctx, h.site.url, store.Of(h.access.store), ctx.Slogger())
	if err != nil {
		return err
	}
	for i, ep := range h.site.endpoints {
		h.start(ctx, ep, upstreams[i], shared)
	}
	if server := h.access.server; server != nil {
		h.pages = map[string]http.Handler{
			confirm.Path: confirm.Page{
				Approvals: shared.approvals, Server: server, Site: page.SiteOf(server), IsAdmin: h.site.admins.Has,
			},
			status.Path: h.statusPage(ctx),
		}
	}
	return nil
}

// parts are what the endpoints of a site share.
type parts struct {
	sessions  *ingress.Sessions
	approvals *confirm.Approvals
	metrics   *metrics
}

// placeIn checks the handler's place among the server's routes.
func (h *Handler) placeIn(server *caddyhttp.Server) error {
	// Caddy waits for open streams before it calls Cleanup on its way out.
	server.RegisterOnShutdown(h.streams.Close)
	behind, err := checkRoutes(server, h.PublicURL)
	h.nextCredentials = credentialsBehind(behind)
	if !slices.ContainsFunc(h.site.endpoints, func(ep *endpoint) bool { return ep.serving.UpstreamRaw == nil }) {
		err = nil // no route leads to an upstream line
	}
	switch {
	case behind.MatchesHost:
	case slices.ContainsFunc(behind.Dials, func(dial string) bool { return strings.HasPrefix(dial, "unix") }):
		h.nextHost = new("localhost")
	default:
		h.nextHost = new("") // net/http then names the address that it dials
	}
	return err
}

// setNextHost gives the upstream its own Host: MCP servers refuse any other, to
// guard against DNS rebinding.
func (h *Handler) setNextHost(r *http.Request) {
	if h.nextHost != nil {
		r.Host, r.Header["X-Forwarded-Host"] = *h.nextHost, nil // nil keeps reverse_proxy from setting it
	}
}

func (h *Handler) start(ctx startContext, ep *endpoint, up upstream.Upstream, shared parts) {
	url, server := h.site.url+ep.path, h.access.server
	ep.activity = activityAt(ctx, url)
	audit := ctx.Logger().Named("audit").With(zap.String("endpoint", url))
	observer := &observer{metrics: shared.metrics, activity: ep.activity, audit: audit, endpoint: url, ownsIdentity: server != nil}
	cfg := gate.Config{
		Policy: ep.policy, Upstream: up, CacheHints: ep.hints, Limiter: h.limiter(ctx, ep, url),
		Observe: observer.ended, Logger: ctx.Slogger().With("endpoint", url),
	}
	auth := signInOff(up)
	if server != nil {
		auth, cfg.StepUp, cfg.Challenge = bearerAuth{server}, server.StepUp(), server.ScopeChallenge
	}
	if c := ep.serving.Confirm; c != nil {
		cfg.Confirmer = &confirm.Rule{Approvals: shared.approvals, Endpoint: url, Level: c.Level, Browser: c.Browser, NoPage: server == nil}
	}
	ep.gate = gate.New(cfg)
	ep.front = &ingress.Endpoint{
		Path: ep.path, Next: ep.gate, Auth: auth, ExternalAuth: server == nil, Confirms: cfg.Confirmer != nil,
		Origins: h.site.origins, MaxBody: cmp.Or(h.MaxBody, ingress.DefaultMaxBody),
		Sessions: shared.sessions, Streams: &h.streams, Observer: observer,
	}
	ep.startCodeMode(ctx, url)
}
