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
	nested      bool
	conditional bool // since that gate, or since the top
	aside       bool
}

type proxy struct {
	position
	Handler
	afterGate bool
}

type walker struct {
	url       string
	found     bool
	site      []string // the gate's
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
			return Behind{}, fmt.Errorf("`reverse_proxy %s` has lb_retry_match, and so could repeat a write: drop it, since the gate retries what is safe to", strings.Join(p.Dials, " "))
		}
		w.behind.Dials = append(w.behind.Dials, p.Dials...)
		if p.Tune != nil {
			w.behind.Tunes = append(w.behind.Tunes, p.Tune)
		}
		covered = covered || !p.conditional && !p.aside
	}
	for _, p := range w.proxies {
		if w.found && p.gate == "" && w.goesAround(p, covered) {
			return Behind{}, fmt.Errorf("`reverse_proxy %s` can be reached without passing mcp: write mcp at the top level of the site, "+
				"and not after reverse_proxy in a route or in a handle block beside one; no error or response handler may use the same upstream", strings.Join(p.Dials, " "))
		}
	}
	return w.behind, nil
}

// goesAround reports whether a proxy with no gate before it leads to the gate's upstream.
func (w *walker) goesAround(p proxy, covered bool) bool {
	sameSite := len(p.site) == 0 && len(w.site) == 0 || slices.ContainsFunc(p.site, func(host string) bool { return slices.Contains(w.site, host) })
	shared := slices.ContainsFunc(p.Dials, func(d string) bool {
		return slices.ContainsFunc(w.behind.Dials, func(b string) bool { return canonical(d) == canonical(b) })
	})
	if shared {
		return sameSite || len(p.site) == 0
	}
	// With nothing else to take them, the gate's requests fall through to it.
	return sameSite && !p.aside && (len(w.behind.Dials) == 0 || p.afterGate && !p.conditional && !covered)
}

// walk returns the gate that every request has passed after the routes.
func (w *walker) walk(routes []Route, at position) string {
	groups := map[string]bool{}
	for _, route := range routes {
		in, conditional := w.enter(route, at)
		conditional = conditional || groups[route.Group]
		groups[route.Group] = route.Group != ""
		in.conditional = in.conditional || conditional
		w.noteUse(in, Handler{Placeholders: route.Placeholders})
		for _, h := range route.Handlers {
			w.noteUse(in, h)
			in = w.pass(h, in)
		}
		switch {
		case conditional || in.gate == at.gate:
		case len(route.Hosts) == 0:
			at.gate, at.conditional = in.gate, false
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
	w.behind.MatchesHost = w.behind.MatchesHost || in.gate == w.url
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
		at.gate, at.conditional = h.Gate, false
		if h.Gate == w.url {
			w.found, w.site = true, at.site
		}
	case h.Dials != nil:
		w.proxies = append(w.proxies, proxy{at, h, w.found})
	default:
		at.gate = w.walk(h.Routes, at)
	}
	return at
}

var loopbackNames = strings.NewReplacer("127.0.0.1:", ":", "[::1]:", ":", "localhost:", ":", "0.0.0.0:", ":", "tcp/", "")

func canonical(dial string) string { return loopbackNames.Replace(strings.ToLower(dial)) }
