// Package topology finds out, from a server's routes, whether the upstream of a
// gate can be reached around it.
package topology

import (
	"fmt"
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
}

// Handler is a gate, a proxy, a list of routes, or with no field set anything else.
type Handler struct {
	Gate   string   // the public URL of a gate
	Dials  []string // where a proxy sends requests
	Routes []Route
}

// Behind describes what follows a gate.
type Behind struct {
	// Dials are the addresses of its proxies.
	Dials []string
	// MatchesHost is true if a route there needs the request's own Host.
	MatchesHost bool
}

// position is where a walk through the routes stands.
type position struct {
	hosts       []string
	gate        string // the gate that every request here has passed
	conditional bool   // since that gate, or since the top
}

type proxy struct {
	position
	dials     []string
	afterGate bool
}

type walker struct {
	url       string
	site      []string // the gate's hosts
	found     bool
	wholeSite bool // every request for those hosts passes it
	proxies   []proxy
	behind    Behind
}

// Check returns what follows the gate with a public URL, or an error if a proxy
// on the same site lets requests reach that upstream without passing a gate.
// Each of chains is a list of routes that a request can start at.
func Check(url string, chains ...[]Route) (Behind, error) {
	w := walker{url: url}
	for _, routes := range chains {
		w.walk(routes, position{})
	}
	covered := false // some proxy takes whatever the gate lets through
	for _, p := range w.proxies {
		if p.gate == url {
			w.behind.Dials = append(w.behind.Dials, p.dials...)
			covered = covered || !p.conditional
		}
	}
	for _, p := range w.proxies {
		if p.gate != "" || !w.found || !sameSite(p.hosts, w.site) {
			continue
		}
		shared := slices.ContainsFunc(p.dials, func(d string) bool {
			return slices.ContainsFunc(w.behind.Dials, func(b string) bool { return canonical(d) == canonical(b) })
		})
		if shared || len(w.behind.Dials) == 0 || p.afterGate && !p.conditional && !covered {
			return Behind{}, fmt.Errorf("`reverse_proxy %s` can be reached without passing mcp: write mcp at the top level of the site, "+
				"and not after reverse_proxy in a route or in a handle block beside one", strings.Join(p.dials, " "))
		}
	}
	return w.behind, nil
}

// walk returns the gate that every request has passed after the routes.
func (w *walker) walk(routes []Route, at position) string {
	groups := map[string]bool{}
	for _, route := range routes {
		in := at
		conditional := route.Conditional || groups[route.Group]
		groups[route.Group] = route.Group != ""
		in.conditional = in.conditional || conditional
		if len(route.Hosts) > 0 {
			in.hosts = route.Hosts
			if in.gate == "" && w.found && len(at.hosts) == 0 && slices.Equal(route.Hosts, w.site) && w.wholeSite {
				in.gate = w.url // one site, written as several routes
			}
			w.behind.MatchesHost = w.behind.MatchesHost || in.gate == w.url
		}
		for _, h := range route.Handlers {
			switch {
			case h.Gate != "":
				in.gate, in.conditional = h.Gate, false
				if h.Gate == w.url {
					w.found, w.site = true, in.hosts
				}
			case h.Dials != nil:
				w.proxies = append(w.proxies, proxy{in, h.Dials, w.found})
			default:
				in.gate = w.walk(h.Routes, in)
			}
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

func sameSite(a, b []string) bool {
	return len(a) == 0 && len(b) == 0 || slices.ContainsFunc(a, func(host string) bool { return slices.Contains(b, host) })
}

var loopbackNames = strings.NewReplacer("127.0.0.1:", ":", "[::1]:", ":", "localhost:", ":", "0.0.0.0:", ":", "tcp/", "")

func canonical(dial string) string { return loopbackNames.Replace(strings.ToLower(dial)) }
