package merge

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// A server that restarts between two attempts has lost its session. The new one brings no new attempts with it.
func TestALostSessionDoesNotRestartTheRetries(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "one"), mockServer(t, "two")
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a), urlServer("b", b)))
	ana := harness.JoinAs(t, caddy, "ana", harness.Sessions, "{}")
	ana.Call(t, "b_two", `{}`).WantResult(t)
	first := b.Requests("two")[0].HTTP.Header.Get("Mcp-Session-Id")

	var taken atomic.Int32
	isLost := func(x *harness.Exchange) bool {
		return taken.Load() >= 2 && x.HTTP.Header.Get("Mcp-Session-Id") == first
	}
	b.Handle("ping", func(x *harness.Exchange) { x.W.WriteHeader(http.StatusNotFound) })
	b.Handle("two", func(x *harness.Exchange) {
		if isLost(x) {
			x.W.WriteHeader(http.StatusNotFound)
			return
		}
		taken.Add(1)
		x.W.WriteHeader(http.StatusServiceUnavailable)
	})
	harness.WantText(t, ana.Call(t, "b_two", `{}`).Body, `"isError":true`, "503")
	if got := taken.Load(); got != 3 {
		t.Errorf("the server took the call %d times, want 3", got)
	}
}
