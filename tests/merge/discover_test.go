package merge

import (
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestDiscoverHasTheShortestTTLOfTheServers(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t), mockServer(t)
	describeAs(a, `"capabilities":{},"ttlMs":9000,"cacheScope":"public"`)
	describeAs(b, `"capabilities":{},"ttlMs":7000,"cacheScope":"public"`)
	down := namedServer("down", "upstream http://"+harness.Nowhere+"/mcp")
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a), urlServer("b", b), down))

	everything := caddy.Client("").In(harness.Stateless)
	harness.WantText(t, handshakeOf(t, everything), `"ttlMs":0`, `"cacheScope":"private"`)
	running := everything.At(everything.URL + "?servers=a,b")
	testenv.Eventually(t, "the TTL of b", func() bool {
		return strings.Contains(handshakeOf(t, running), `"ttlMs":7000`)
	})
	if older := handshakeOf(t, running.In(harness.Sessions)); strings.Contains(older, "ttlMs") {
		t.Errorf("an older client got cache hints: %s", older)
	}
}
