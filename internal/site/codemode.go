package site

import (
	"context"
	"log/slog"
	"net/url"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/gateway/codemode"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
)

// scriptPool is the whole process's, so that its bounds hold across sites and reloads.
var scriptPool = sandbox.NewPool(sandbox.DefaultSize())

// startCodeMode makes the way in through code mode, if the endpoint has one. It runs until ctx ends.
func (e *Endpoint) startCodeMode(ctx context.Context, sessions *ingress.Sessions, logger *slog.Logger) {
	if !e.hasCodeMode() {
		return
	}
	scripts := e.newCodeMode(logger)
	context.AfterFunc(ctx, scripts.Close)
	e.scripted = e.newIngress(scripts, sessions)
}

func (e *Endpoint) hasCodeMode() bool {
	if e.Merged() {
		return false
	}
	if e.config.CodeMode != nil {
		return *e.config.CodeMode
	}
	return e.Servers[0].upstream.API != nil
}

// isScripted reports whether clients reach the started server's tools through scripts, unless they opt out.
func (s *Server) isScripted() bool { return s.Endpoint.scripted != nil }

func (e *Endpoint) newCodeMode(logger *slog.Logger) *codemode.Server {
	only := e.Servers[0]
	oauth := e.site.oauth()
	return codemode.New(codemode.Config{
		Tools:          only.gate,
		API:            only.upstream.API,
		Pool:           scriptPool,
		Endpoint:       e.URL(),
		MaxBody:        e.site.maxBody,
		CacheHints:     e.config.CacheHints,
		StepUp:         oauth != nil && oauth.StepUp(),
		Limiter:        e.limiter,
		HighestCeiling: e.HighestCeiling,
		Observe:        e.observe,
		Logger:         logger,
	})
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
