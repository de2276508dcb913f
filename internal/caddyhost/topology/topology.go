// Package topology finds out, from a server's routes, whether the upstream of a
// gate can be reached around it.
package topology

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Route is a Caddy route, reduced to what decides who reaches what.
type Route struct {
	// Hosts are those of its host matcher, if it has one.
	Hosts []string
	// Conditional is true if it has any other matcher.
	Conditional bool
	Group       string
	Handlers    []Handler
	// Placeholders are those that its matchers use.
	Placeholders []string
}

// Handler is a gate, a proxy, a list of routes, or with no field set anything else.
type Handler struct {
	Gate  string   // the public URL of a gate
	Dials []string // where a proxy sends requests
	// Headers are the headers and query parameters that it sets, and under "uri" what it rewrites a request to.
	Headers http.Header
	// Placeholders are those that it uses.
	Placeholders []string
	// Repeats is true of a proxy that may send a POST again.
	Repeats bool
	// Tune, if set, fits a proxy to having only the gate's requests.
	Tune   func()
	Routes []Route
	// Aside are routes that it takes on an error or a response, if at all.
	Aside [][]Route
}

// Behind describes what follows a gate.
type Behind struct {
	// Dials are the addresses of its proxies.
	Dials []string
	// Headers and Placeholders are those of all its routes and handlers.
	Headers      http.Header
	Placeholders []string
	// EarlierHeaders are those that handlers set before the gate, which takes them for the client's.
	EarlierHeaders http.Header
	// Tunes are the Tune functions of its proxies.
	Tunes []func()
	// MatchesHost is true if a route there needs the request's own Host.
	MatchesHost bool
}

// position is where a walk through the routes stands.
type position struct {
	site        []string // the hosts of the outermost route
	gate        string   // the gate that every request here has passed
	nested      bool     // inside another route
	conditional bool     // a matcher has been passed since that gate, or since the top
	aside       bool     // in a route that is taken on an error or a response
}

// proxy is a reverse_proxy, with the position at which the walk met it.
type proxy struct {
	position
	Handler
	afterGate bool
}

// walker goes through the routes on behalf of one gate.
type walker struct {
	url       string   // the gate's public URL
	found     bool     // whether the walk has come to the gate
	site      []string // the hosts of the gate's site
	wholeSite bool     // every request for those hosts passes it
	proxies   []proxy
	behind    Behind
}

// Check returns what follows the gate with a public URL among a server's routes
// and error routes. It is an error if a proxy on the same site lets requests
// reach that upstream without passing a gate, or repeats what the gate sends.
func Check(url string, routes, errorRoutes []Route) (Behind, error) {
	w := walker{url: url, behind: Behind{Headers: http.Header{}, EarlierHeaders: http.Header{}}}
	w.walk(routes, position{})
	w.walk(errorRoutes, position{aside: true})

	covered := false // some proxy takes whatever the gate lets through
	for _, p := range w.proxies {
		if p.gate != url {
			continue
		}
		if p.Repeats {
			return Behind{}, p.repeatsError()
		}
		w.behind.Dials = append(w.behind.Dials, p.Dials...)
		if p.Tune != nil {
			w.behind.Tunes = append(w.behind.Tunes, p.Tune)
		}
		if !p.conditional && !p.aside {
			covered = true
		}
	}

	for _, p := range w.proxies {
		if w.found && p.gate == "" && w.goesAround(p, covered) {
			return Behind{}, p.bypassError()
		}
	}
	return w.behind, nil
}

func (p proxy) repeatsError() error {
	return fmt.Errorf(
		"`reverse_proxy %s` has lb_retry_match, and so could repeat a write: "+
			"drop it, since the gate retries what is safe to",
		strings.Join(p.Dials, " "),
	)
}

func (p proxy) bypassError() error {
	return fmt.Errorf(
		"`reverse_proxy %s` can be reached without passing mcp: write mcp at the top level of the site, "+
			"and not after reverse_proxy in a route or in a handle block beside one; "+
			"no error or response handler may use the same upstream",
		strings.Join(p.Dials, " "),
	)
}

// goesAround reports whether a proxy with no gate before it leads to the gate's upstream.
func (w *walker) goesAround(p proxy, covered bool) bool {
	sameSite := w.isGateSite(p.site)
	if slices.ContainsFunc(p.Dials, w.isBehindGate) {
		return sameSite || len(p.site) == 0
	}
	if !sameSite || p.aside {
		return false
	}
	// With nothing else to take them, the gate's requests fall through to it.
	takesTheRest := p.afterGate && !p.conditional && !covered
	return len(w.behind.Dials) == 0 || takesTheRest
}

// isGateSite reports whether a site with these hosts gets requests that are meant for the gate's.
func (w *walker) isGateSite(hosts []string) bool {
	if len(hosts) == 0 {
		return len(w.site) == 0
	}
	return slices.ContainsFunc(hosts, func(host string) bool { return slices.Contains(w.site, host) })
}

// isBehindGate reports whether a proxy behind the gate dials an address too.
func (w *walker) isBehindGate(dial string) bool {
	return slices.ContainsFunc(w.behind.Dials, func(other string) bool { return canonical(other) == canonical(dial) })
}

// walk returns the gate that every request has passed after the routes.
func (w *walker) walk(routes []Route, at position) string {
	groups := map[string]bool{}
	for _, route := range routes {
		in, conditional := w.enter(route, at)
		conditional = conditional || groups[route.Group] // only one route of a group runs
		groups[route.Group] = route.Group != ""
		in.conditional = in.conditional || conditional
		w.noteUse(in, Handler{Placeholders: route.Placeholders})
		for _, h := range route.Handlers {
			w.noteUse(in, h)
			in = w.pass(h, in)
		}
		switch {
		case conditional || in.gate == at.gate:
			// The route puts no new gate before the routes that follow.
		case len(route.Hosts) == 0:
			at.gate = in.gate
			at.conditional = false
		case in.gate == w.url:
			w.wholeSite = true
		}
	}
	return at.gate
}

// noteUse records what a handler may tell the upstream.
func (w *walker) noteUse(at position, h Handler) {
	switch {
	case at.gate == w.url:
		w.behind.Placeholders = append(w.behind.Placeholders, h.Placeholders...)
		addHeaders(w.behind.Headers, h.Headers)
	case !w.found && at.gate == "" && len(h.Dials) == 0:
		addHeaders(w.behind.EarlierHeaders, h.Headers)
	}
}

func addHeaders(to, from http.Header) {
	for name, values := range from {
		to[name] = append(to[name], values...)
	}
}

// enter returns the position inside a route, and whether a request may pass it by.
func (w *walker) enter(route Route, at position) (in position, conditional bool) {
	in = at
	in.nested = true
	if len(route.Hosts) == 0 {
		return in, route.Conditional
	}
	isSite := !at.nested && route.Group == "" // else it is a handle block, or inside a site
	if isSite {
		in.site = route.Hosts
		if w.wholeSite && !at.aside && slices.Equal(route.Hosts, w.site) {
			in.gate = w.url // one site, written as several routes
		}
	}
	if in.gate == w.url {
		w.behind.MatchesHost = true
	}
	return in, route.Conditional || !isSite
}

// pass returns the position after a handler.
func (w *walker) pass(h Handler, at position) position {
	aside := at
	aside.aside = true
	for _, routes := range h.Aside {
		w.walk(routes, aside)
	}
	switch {
	case h.Gate != "":
		at.gate = h.Gate
		at.conditional = false
		if h.Gate == w.url {
			w.found = true
			w.site = at.site
		}
	case h.Dials != nil:
		w.proxies = append(w.proxies, proxy{position: at, Handler: h, afterGate: w.found})
	default:
		at.gate = w.walk(h.Routes, at)
	}
	return at
}

var loopbackNames = strings.NewReplacer(
	"127.0.0.1:", ":",
	"[::1]:", ":",
	"localhost:", ":",
	"0.0.0.0:", ":",
	"tcp/", "",
)

// canonical returns one spelling for all those of an address.
func canonical(dial string) string { return loopbackNames.Replace(strings.ToLower(dial)) }
