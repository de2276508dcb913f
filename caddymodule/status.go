package caddymodule

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-reach/caddy-reach/internal/gate"
	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/status"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// surveyLimit bounds one look at an upstream's tools, with its handshake.
const surveyLimit = time.Minute

// activities outlive a reload, by the URL of their endpoint.
var activities = caddy.NewUsagePool()

func activityAt(ctx context.Context, endpointURL string) *status.Activity {
	pooled, _ := activities.LoadOrStore(endpointURL, new(status.Activity))
	context.AfterFunc(ctx, func() { _, _ = activities.Delete(endpointURL) }) // it has no destructor to fail
	activity, _ := pooled.(*status.Activity)
	return activity
}

func (h *Handler) statusPage(ctx caddy.Context) *status.Page {
	p := &status.Page{Server: h.access.server, IsAdmin: h.site.admins.Has, Issuers: h.issuers(), Logger: ctx.Slogger()}
	for _, ep := range h.site.endpoints {
		p.Endpoints = append(p.Endpoints, &status.Endpoint{
			Path: ep.path, URL: h.site.url + ep.path, Policy: ep.policy, Activity: ep.activity, Facts: ep.facts, Problem: ep.lockProblem,
			Survey: func(r *http.Request, admin *policy.Caller) func() (*gate.Listing, error) {
				detached := context.WithoutCancel(r.Context())
				if in, ok := detached.Value(inboundKey{}).(*inbound); ok {
					detached = ep.standInFor(r.WithContext(detached), admin, in.next)
				}
				return func() (*gate.Listing, error) {
					limited, cancel := context.WithTimeout(detached, surveyLimit)
					defer cancel()
					defer context.AfterFunc(ctx, cancel)()
					return ep.gate.Survey(limited, admin)
				}
			},
		})
	}
	return p
}

// standInFor returns a context in which later handlers take r for a request to
// the endpoint. It has none of r's headers, and may be used after r has ended.
func (ep *endpoint) standInFor(r *http.Request, caller *policy.Caller, next caddyhttp.Handler) context.Context {
	in := &inbound{w: &capture{header: http.Header{}}, url: url.URL{Path: ep.path}}
	r = r.WithContext(r.Context())
	r.Method, r.RequestURI, r.Header, r.Body = http.MethodPost, ep.path, http.Header{}, http.NoBody
	return withNext(in.w, in.afresh(r, &upstream.Request{Caller: caller}), next)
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
