package ingress

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// Origins is the host names, besides loopback, whose pages may use an endpoint.
type Origins []string

// ParseOrigins checks a list of host names.
func ParseOrigins(names []string) (Origins, error) {
	origins := make(Origins, len(names))
	for i, name := range names {
		origins[i] = strings.ToLower(strings.Trim(name, "[]"))
		if _, err := netip.ParseAddr(origins[i]); err == nil {
			continue
		}
		switch {
		case strings.Contains(name, "*"):
			return nil, fmt.Errorf(
				"origins %s: a wildcard would let in pages that you do not know; list each host name", name)
		case name == "" || strings.ContainsAny(name, ":/,@ "):
			return nil, fmt.Errorf(
				"origins %s: give a bare host name such as app.example.com, with no scheme, port or comma", name)
		}
	}
	return origins, nil
}

// Loopback reports whether a host name can only mean this machine.
func Loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

var (
	allowedMethods = []string{"POST, GET, DELETE, OPTIONS"}
	exposedHeaders = []string{"WWW-Authenticate, Mcp-Session-Id, MCP-Protocol-Version, Retry-After"}
)

// check refuses a request from a foreign page, and opens CORS to the others.
// Browsers always name the page in a request that can change something.
func (o Origins) check(response http.Header, r *http.Request) *wire.Error {
	origin := r.Header["Origin"]
	if len(origin) == 0 {
		return nil
	}
	response.Add("Vary", "Origin")
	if len(origin) > 1 || !o.admit(origin[0]) {
		return wire.Errorf(http.StatusForbidden, wire.CodeRefused,
			"The origin %.200q may not use this endpoint. The operator can admit it with an `origins` line.",
			strings.Join(origin, ", "))
	}
	response["Access-Control-Allow-Origin"] = origin
	response["Access-Control-Expose-Headers"] = exposedHeaders
	return nil
}

func (o Origins) admit(origin string) bool {
	u, err := url.Parse(origin)
	if err != nil || u.User != nil {
		return false
	}
	return Loopback(u.Hostname()) || slices.Contains(o, strings.ToLower(u.Hostname()))
}

func preflight(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h["Allow"] = allowedMethods
	h["Access-Control-Allow-Methods"] = allowedMethods
	// Mcp-Param-* cannot be listed in advance, and only a few headers go upstream anyway.
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	h.Add("Vary", "Access-Control-Request-Headers")
	h.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
}
