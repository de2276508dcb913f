package doctor

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const fixOwnCORS = "Take out any CORS handling in front of the gate, which does its own, " +
	"and let OPTIONS requests through."

// clientHeaders are the request headers that a client in a page may send.
var clientHeaders = []string{
	"authorization", "content-type", "mcp-protocol-version", "mcp-session-id", "mcp-method", "mcp-name",
	"last-event-id",
}

func (e *Exam) allowsOrigin(h http.Header) bool {
	allowed := h.Values("Access-Control-Allow-Origin")
	return len(allowed) == 1 && (allowed[0] == "*" || allowed[0] == e.Origin) // browsers refuse two
}

// lists reports whether the CORS header of that name lists an item. A wildcard never covers Authorization.
func lists(h http.Header, name, item string) bool {
	joined := strings.ReplaceAll(strings.Join(h.Values(name), ","), " ", "")
	items := strings.Split(strings.ToLower(joined), ",")
	if slices.Contains(items, item) {
		return true
	}
	return item != "authorization" && slices.Contains(items, "*")
}

// cors makes the requests of a client that runs in a page.
func (e *Exam) cors(ctx context.Context) Finding {
	preflight := http.Header{
		"Origin":                         {e.Origin},
		"Access-Control-Request-Method":  {"POST"},
		"Access-Control-Request-Headers": {strings.Join(clientHeaders, ",")},
	}
	a, err := fetch(ctx, http.MethodOptions, e.URL.String(), preflight)
	switch {
	case err != nil:
		return unreachable(err)
	case a.status == http.StatusForbidden && strings.Contains(errorIn(a.body), "origins"):
		page, _ := url.Parse(e.Origin)
		return failed("Add `origins "+page.Hostname()+"` to the mcp block.", "Pages at %s are refused.", e.Origin)
	case a.status/100 != 2 || !e.allowsOrigin(a.header):
		return failed(fixOwnCORS, "The preflight gets HTTP %d, with Access-Control-Allow-Origin %.200q.",
			a.status, a.header.Values("Access-Control-Allow-Origin"))
	}
	for _, name := range clientHeaders {
		if !lists(a.header, "Access-Control-Allow-Headers", name) {
			return failed(fixOwnCORS, "The preflight does not allow the header %s.", name)
		}
	}

	a, err = e.ping(ctx, e.Origin)
	if err != nil {
		return unreachable(err)
	}
	exposes := func(name string) bool { return lists(a.header, "Access-Control-Expose-Headers", name) }
	if !e.allowsOrigin(a.header) || !exposes("www-authenticate") || !exposes("mcp-session-id") {
		return failed(fixOwnCORS, "A page cannot read the endpoint's answer, with WWW-Authenticate and Mcp-Session-Id.")
	}

	for _, address := range e.documents {
		a, err := fetch(ctx, http.MethodGet, address, http.Header{"Origin": {e.Origin}})
		if err != nil || !e.allowsOrigin(a.header) {
			return failed(fixOwnCORS, "A page cannot read %s.", address)
		}
	}
	if e.tokenEndpoint != "" {
		preflight.Set("Access-Control-Request-Headers", "content-type")
		a, err := fetch(ctx, http.MethodOptions, e.tokenEndpoint, preflight)
		if err != nil || !e.allowsOrigin(a.header) {
			return failed(fixOwnCORS, "A page cannot post to %s.", e.tokenEndpoint)
		}
	}
	return ok("A page at %s can connect.", e.Origin)
}
