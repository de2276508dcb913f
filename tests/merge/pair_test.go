package merge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// pair is a gate in front of two scripted servers, a and b, that speak both eras.
type pair struct {
	*harness.Caddy
	a, b *harness.Upstream
}

// mockServer returns a scripted server of both eras with these read-only tools.
func mockServer(t *testing.T, tools ...string) *harness.Upstream {
	t.Helper()
	up := harness.NewUpstream(t)
	var definitions []string
	for _, name := range tools {
		definitions = append(definitions, harness.Tool(name, "read"))
	}
	up.SetTools(definitions...)
	describeAs(up, `"capabilities":{"tools":{"listChanged":true}}`)
	up.Handle("subscriptions/listen", func(x *harness.Exchange) {
		x.Event(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"notifications":{"toolsListChanged":true}}}`)
		x.Wait(nil)
	})
	return up
}

// describeAs has a server answer the handshake of each era with these members.
func describeAs(up *harness.Upstream, members string) {
	up.Handle("server/discover", func(x *harness.Exchange) { x.Result(`{"supportedVersions":["2026-07-28"],` + members + `}`) })
	up.Handle("initialize", func(x *harness.Exchange) {
		x.W.Header().Set("Mcp-Session-Id", "session-"+string(x.ID[1:len(x.ID)-1]))
		x.Result(`{"protocolVersion":"2025-11-25","serverInfo":{"name":"mock","version":"1"},` + members + `}`)
	})
}

func answerWith(result string) func(*harness.Exchange) {
	return func(x *harness.Exchange) { x.Result(result) }
}

// urlServer returns the block of a server that is told who calls, by the client's
// Authorization. That needs `sign_in off`: with sign-in on, use plainServer.
func urlServer(name string, up *harness.Upstream, lines ...string) string {
	return namedServer(name, "upstream "+up.URL+"/mcp {\nheader Authorization {header.Authorization}\n}", lines...)
}

// plainServer returns the block of a server that is told nothing of who calls.
func plainServer(name string, up *harness.Upstream, lines ...string) string {
	return namedServer(name, "upstream "+up.URL+"/mcp", lines...)
}

func namedServer(name, upstream string, lines ...string) string {
	return "server " + name + " {\n" + upstream + "\n" + strings.Join(lines, "\n") + "\n}"
}

// inBothEras runs a test for each era of client, on a new pair. lines go outside the server blocks.
func inBothEras(t *testing.T, test func(t *testing.T, p pair, version string), lines ...string) {
	t.Helper()
	harness.BothEras(t, func(t *testing.T, version string) {
		t.Parallel()
		p := pair{a: mockServer(t, "one"), b: mockServer(t, "two")}
		site := append([]string{urlServer("a", p.a), urlServer("b", p.b)}, lines...)
		p.Caddy = harness.Start(t, harness.UpstreamSite(site...))
		test(t, p, version)
	})
}

func (p pair) join(t *testing.T, name, version string) harness.EraClient {
	t.Helper()
	return harness.JoinAs(t, p.Caddy, name, version, "{}")
}

// handshakeOf returns the body of the answer to the handshake of a client's era.
func handshakeOf(t *testing.T, c harness.Client) string {
	t.Helper()
	if c.Version == harness.Stateless {
		return c.Request(t, "server/discover", `{}`).WantResult(t).Body
	}
	return c.Request(t, "initialize", `{"protocolVersion":"`+c.Version+`","capabilities":{}}`).WantResult(t).Body
}

// listenForChanges opens a client's stream of changes to the tools.
func listenForChanges(t *testing.T, c harness.EraClient) *harness.Stream {
	t.Helper()
	if c.Version != harness.Stateless {
		return c.Send(t, http.MethodGet, "")
	}
	stream := c.Open(t, "subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	stream.WantEvent(t, "acknowledged")
	return stream
}

// awaitMessage reads a stream up to the first event that has a text.
func awaitMessage(t *testing.T, stream *harness.Stream, text string) harness.Event {
	t.Helper()
	for {
		event, err := stream.Next()
		if err != nil {
			t.Fatalf("no event has %s: %v", text, err)
		}
		if strings.Contains(event.Data, text) {
			return event
		}
	}
}
