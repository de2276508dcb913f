package doctor

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const ownCORS = "Take out any CORS handling in front of the gate, which does its own, and let OPTIONS requests through."

func (e *Exam) admits(h http.Header) bool {
	allowed := h.Values("Access-Control-Allow-Origin")
	return len(allowed) == 1 && (allowed[0] == "*" || allowed[0] == e.Origin) // browsers refuse two
}

func lists(h http.Header, name, item string) bool {
	items := strings.Split(strings.ToLower(strings.ReplaceAll(strings.Join(h.Values(name), ","), " ", "")), ",")
	return slices.Contains(items, item) || item != "authorization" && slices.Contains(items, "*")
}

// cors makes the requests of a client that runs in a page.
func (e *Exam) cors(ctx context.Context) Finding {
	asked := []string{"authorization", "content-type", "mcp-protocol-version", "mcp-session-id", "mcp-method", "mcp-name", "last-event-id"}
	preflight := http.Header{"Origin": {e.Origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {strings.Join(asked, ",")}}
	a, err := fetch(ctx, http.MethodOptions, e.URL.String(), preflight)
	switch {
	case err != nil:
		return unreachable(err)
	case a.status == http.StatusForbidden && strings.Contains(errorIn(a.body), "origins"):
		page, _ := url.Parse(e.Origin)
		return failed("Add `origins "+page.Hostname()+"` to the mcp block.", "Pages at %s are refused.", e.Origin)
	case a.status/100 != 2 || !e.admits(a.header):
		return failed(ownCORS, "The preflight gets HTTP %d, with Access-Control-Allow-Origin %.200q.", a.status, a.header.Values("Access-Control-Allow-Origin"))
	}
	if i := slices.IndexFunc(asked, func(name string) bool { return !lists(a.header, "Access-Control-Allow-Headers", name) }); i >= 0 {
		return failed(ownCORS, "The preflight does not allow the header %s.", asked[i])
	}
	a, err = e.hello(ctx, e.Origin)
	if err != nil {
		return unreachable(err)
	}
	if exposed := "Access-Control-Expose-Headers"; !e.admits(a.header) || !lists(a.header, exposed, "www-authenticate") || !lists(a.header, exposed, "mcp-session-id") {
		return failed(ownCORS, "A page cannot read the endpoint's answer, with WWW-Authenticate and Mcp-Session-Id.")
	}
	for _, address := range e.documents {
		if a, err = fetch(ctx, http.MethodGet, address, http.Header{"Origin": {e.Origin}}); err != nil || !e.admits(a.header) {
			return failed(ownCORS, "A page cannot read %s.", address)
		}
	}
	if e.tokenEndpoint != "" {
		preflight.Set("Access-Control-Request-Headers", "content-type")
		if a, err = fetch(ctx, http.MethodOptions, e.tokenEndpoint, preflight); err != nil || !e.admits(a.header) {
			return failed(ownCORS, "A page cannot post to %s.", e.tokenEndpoint)
		}
	}
	return ok("A page at %s can connect.", e.Origin)
}
