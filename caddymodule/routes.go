package caddymodule

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/intercept"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddy-reach/caddy-reach/internal/caddyhost/topology"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
)

// routeReader reads a server's routes while it is being provisioned: those
// before the current one are modules by now, and the others are still JSON.
type routeReader struct {
	server *caddyhttp.Server
	visit  func(*Handler) // optional
	depth  int
}

// maxInvokeDepth ends the reading of named routes that invoke each other.
const maxInvokeDepth = 32

func checkRoutes(server *caddyhttp.Server, publicURL string) (topology.Behind, error) {
	rr := routeReader{server: server}
	return topology.Check(publicURL, rr.routes(server.Routes), rr.errorRoutes(server.Errors))
}

func (rr routeReader) errorRoutes(config *caddyhttp.HTTPErrorConfig) []topology.Route {
	if config == nil {
		return nil
	}
	return rr.routes(config.Routes)
}

func (rr routeReader) responseRoutes(handlers []caddyhttp.ResponseHandler) (lists [][]topology.Route) {
	for _, h := range handlers {
		lists = append(lists, rr.routes(h.Routes))
	}
	return lists
}

func (rr routeReader) routes(list caddyhttp.RouteList) []topology.Route {
	routes := make([]topology.Route, len(list))
	for i, route := range list {
		r := &routes[i]
		r.Group = route.Group
		r.Hosts, r.Conditional = readMatchers(route)
		for _, h := range route.Handlers {
			r.Handlers = append(r.Handlers, rr.handler(h))
		}
		for _, raw := range route.HandlersRaw {
			h := rr.handler(decodeHandler(raw))
			h.Placeholders = append(h.Placeholders, placeholdersOf(raw)...)
			r.Handlers = append(r.Handlers, h)
		}
		for _, set := range route.MatcherSetsRaw {
			for _, raw := range set {
				r.Placeholders = append(r.Placeholders, placeholder.Names(string(raw))...)
			}
		}
	}
	return routes
}

// placeholdersOf returns the placeholders that a handler may pass to the upstream.
func placeholdersOf(handler json.RawMessage) []string {
	switch rawjson.Text(handler, "handler") {
	case "subroute", "static_response", "log_append", "mcp":
		return nil // a subroute's handlers are read in their turn, and the others send nothing on
	}
	return placeholder.Names(string(handler))
}

// sending returns a handler that changes a request in these ways. Either may be nil.
func sending(ops *headers.HeaderOps, rewriting *rewrite.Rewrite) topology.Handler {
	h := topology.Handler{Headers: http.Header{}}
	if rewriting != nil {
		h.Headers["uri"] = []string{rewriting.URI}
	}
	if rewriting != nil && rewriting.Query != nil {
		for _, parameter := range slices.Concat(rewriting.Query.Set, rewriting.Query.Add) {
			h.Headers[parameter.Key] = append(h.Headers[parameter.Key], parameter.Val)
		}
	}
	if ops != nil {
		for _, set := range []http.Header{ops.Set, ops.Add} {
			for name, values := range set {
				h.Headers[name] = append(h.Headers[name], values...)
			}
		}
	}
	for _, values := range h.Headers {
		h.Placeholders = append(h.Placeholders, placeholder.Names(strings.Join(values, " "))...)
	}
	return h
}

func readMatchers(route caddyhttp.Route) (hosts []string, other bool) {
	for _, set := range route.MatcherSets {
		for _, m := range set {
			names, ok := m.(*caddyhttp.MatchHost)
			other = other || !ok
			if ok {
				hosts = append(hosts, *names...)
			}
		}
	}
	for _, set := range route.MatcherSetsRaw {
		for name, raw := range set {
			var names []string
			other = other || name != "host" || json.Unmarshal(raw, &names) != nil
			hosts = append(hosts, names...)
		}
	}
	return hosts, other
}

// decodeHandler returns the unprovisioned module for the handlers that matter
// here, else nil. Caddy reports JSON that is wrong when it comes to it.
func decodeHandler(raw json.RawMessage) caddyhttp.MiddlewareHandler {
	var kind struct{ Handler string }
	_ = json.Unmarshal(raw, &kind)
	h := map[string]caddyhttp.MiddlewareHandler{
		"mcp": new(Handler), "reverse_proxy": new(reverseproxy.Handler),
		"subroute": new(caddyhttp.Subroute), "invoke": new(caddyhttp.Invoke), "intercept": new(intercept.Intercept),
		"headers": new(headers.Handler), "rewrite": new(rewrite.Rewrite),
	}[kind.Handler]
	if h != nil {
		_ = json.Unmarshal(raw, h)
	}
	return h
}

func (rr routeReader) handler(module caddyhttp.MiddlewareHandler) topology.Handler {
	switch h := module.(type) {
	case *Handler:
		if rr.visit != nil {
			rr.visit(h)
		}
		return topology.Handler{Gate: h.PublicURL}
	case *caddyhttp.Subroute:
		return topology.Handler{Routes: rr.routes(h.Routes), Aside: [][]topology.Route{rr.errorRoutes(h.Errors)}}
	case *caddyhttp.Invoke:
		if named := rr.server.NamedRoutes[h.Name]; named != nil && rr.depth < maxInvokeDepth {
			rr.depth++
			return topology.Handler{Routes: rr.routes(caddyhttp.RouteList{*named})}
		}
	case *intercept.Intercept:
		return topology.Handler{Aside: rr.responseRoutes(h.HandleResponse)}
	case *headers.Handler:
		return sending(h.Request, nil)
	case *rewrite.Rewrite:
		return sending(nil, h)
	case *reverseproxy.Handler:
		return rr.proxy(h)
	}
	return topology.Handler{}
}

func (rr routeReader) proxy(h *reverseproxy.Handler) topology.Handler {
	var ops *headers.HeaderOps
	if h.Headers != nil {
		ops = h.Headers.Request
	}
	proxy := sending(ops, h.Rewrite)
	proxy.Aside = rr.responseRoutes(h.HandleResponse)
	if h.Rewrite != nil && h.Rewrite.Method == "GET" {
		return proxy // forward_auth, which sends no body
	}
	for _, u := range h.Upstreams {
		proxy.Dials = append(proxy.Dials, u.Dial)
	}
	if proxy.Dials == nil {
		proxy.Dials = []string{"dynamic"}
	}
	proxy.Repeats = h.LoadBalancing != nil && len(h.LoadBalancing.RetryMatchRaw)+len(h.LoadBalancing.RetryMatch) > 0
	// reverse_proxy reuses the buffer when it returns. Over plain HTTP/1 a small body
	// has gone with the header by then. A named route may serve other sites too.
	t, _ := h.Transport.(*reverseproxy.HTTPTransport)
	if t != nil && t.TLS == nil && !slices.Contains(t.Versions, "h2c") && rr.depth == 0 && h.RequestBuffers == 0 {
		proxy.Tune = func() { h.RequestBuffers = smallBody }
	}
	return proxy
}

// smallBody is the size of net/http's write buffer.
const smallBody = 4 << 10

var tuning sync.Mutex

// tuneProxies tells the proxies behind a gate that small bodies are in memory,
// as the gate's are. They then send header and body in one write, which saves
// about a tenth of a call's cost. It must run after they are provisioned, and
// before any request reaches them.
func tuneProxies(server *caddyhttp.Server, publicURL string) {
	tuning.Lock()
	defer tuning.Unlock()
	behind, _ := checkRoutes(server, publicURL)
	for _, tune := range behind.Tunes {
		tune()
	}
}
