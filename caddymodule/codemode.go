package caddymodule

import (
	"context"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/gateway/codemode"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
)

// scriptPool is the whole process's, so that its bounds hold across sites and reloads.
var scriptPool = sandbox.NewPool(sandbox.DefaultSize())

func (s *Serving) parseCodeMode(d *caddyfile.Dispenser) error {
	args := d.RemainingArgs()
	if len(args) != 1 || !strings.EqualFold(args[0], "on") && !strings.EqualFold(args[0], "off") {
		return usage(d, "code_mode on|off")
	}
	if s.CodeMode != nil {
		return d.Err("a second code_mode in one block: keep one")
	}
	s.CodeMode = new(strings.EqualFold(args[0], "on"))
	return nil
}

// startCodeMode gives the endpoint a second front if it has code mode, until the config is unloaded.
func (ep *endpoint) startCodeMode(config context.Context, url string) {
	api, on := ep.gate.Upstream.(*OpenAPIUpstream)
	cfg := codemode.Config{
		Tools: ep.gate, Pool: scriptPool, Endpoint: url, MaxBody: ep.front.MaxBody,
		CacheHints: ep.hints, StepUp: ep.gate.StepUp, Limiter: ep.gate.Limiter, HighestCeiling: ep.policy.Most,
		Observe: ep.gate.Observe, Logger: ep.gate.Logger,
	}
	if on {
		cfg.API = api.Server()
	}
	if ep.serving.CodeMode != nil {
		on = *ep.serving.CodeMode
	}
	if on {
		server := codemode.New(cfg)
		context.AfterFunc(config, server.Close)
		ep.scripts = new(*ep.front)
		ep.scripts.Next = server
	}
}

// frontFor returns the front that serves a request. A client can leave code mode, but not enter it.
func (ep *endpoint) frontFor(u *url.URL) *ingress.Endpoint {
	if ep.scripts == nil || u.RawQuery != "" && strings.EqualFold(u.Query().Get("codemode"), "false") {
		return ep.front
	}
	return ep.scripts
}
