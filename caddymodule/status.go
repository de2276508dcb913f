package caddymodule

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"

	"github.com/caddy-reach/caddy-reach/internal/admin/status"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/platform/page"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/policy"
)

// activities outlive a reload, by the URL of their endpoint.
var activities = caddy.NewUsagePool()

func activityAt(ctx context.Context, endpointURL string) *status.Activity {
	pooled, _ := activities.LoadOrStore(endpointURL, new(status.Activity))
	context.AfterFunc(ctx, func() { _, _ = activities.Delete(endpointURL) }) // it has no destructor to fail
	activity, _ := pooled.(*status.Activity)
	return activity
}

func (h *Handler) statusPage(ctx startContext) *status.Page {
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	p := &status.Page{Server: h.access.server, Site: page.SiteOf(h.access.server), IsAdmin: h.site.admins.Has, Issuers: h.issuers(), Logger: ctx.Slogger()}
	for _, ep := range h.site.endpoints {
		p.Endpoints = append(p.Endpoints, &status.Endpoint{
			Path: ep.path, URL: h.site.url + ep.path, Policy: ep.policy, Activity: ep.activity, Facts: ep.facts, Problem: ep.lockProblem,
			Survey: func(admin *policy.Caller) (listing *gate.Listing, err error) {
				err = configured{h, server}.withoutClient(ctx.Context, ep, func(ctx context.Context) (err error) {
					listing, err = ep.gate.ListWithoutClient(ctx, admin)
					return err
				})
				return listing, err
			},
		})
	}
	return p
}

func (ep *endpoint) lockProblem() string {
	if ep.lock == nil {
		return ""
	}
	return ep.lock.Problem()
}

// facts names no URL or command: they may hold secrets, and admins need not be operators.
func (ep *endpoint) facts() (facts []status.Fact) {
	add := func(name, value string) { facts = append(facts, status.Fact{Name: name, Value: value}) }
	switch kind := rawjson.Text(ep.serving.UpstreamRaw, "kind"); kind {
	case "":
		add("Reached by", "Caddy's next handler")
	default:
		add("Reached by", "upstream "+kind)
	}
	if api, ok := ep.gate.Upstream.(*OpenAPIUpstream); ok {
		s := api.Status()
		add("API", s.Source.Title+" "+s.Source.Version)
		add("Refreshed", humanize.Time(s.LastSuccess))
		if s.LastError != "" {
			facts = append(facts, status.Fact{Name: "Refresh failed", Value: humanize.Time(s.LastFailure) + ": " + s.LastError, Bad: true})
		}
	}
	if ep.scripts != nil {
		add("Code mode", "tools are reached through search and execute")
	}
	if ep.lock != nil {
		add("Lock", filepath.Base(ep.lock.Path))
	}
	if c := ep.serving.Confirm; c != nil {
		add("Confirm", "from "+c.Level.String())
	}
	for _, limit := range ep.limits {
		window := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(limit.Window.String())
		add("Rate limit", fmt.Sprintf("%d in %s, from %s", limit.Calls, window, limit.Level))
	}
	return facts
}
