package gate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestNothingGetsAroundTheGate(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	blocked := harness.CallOf("delete_item")
	for _, token := range []string{"", "junk", g.Token + "x", "eyJhbGciOiJub25lIn0.e30."} {
		for _, path := range []string{
			"/mcp", "/mcp/", "/mcp?.well-known", "/mcp?/.well-known/oauth-protected-resource", "/mcp?access_token=" + g.Token,
		} {
			reply := g.Caddy.Client(token).At(g.Caddy.URL+path).List(t).WantStatus(t, http.StatusUnauthorized)
			harness.WantText(t, reply.Header.Get("WWW-Authenticate"), "resource_metadata")
		}
	}
	for _, path := range []string{
		"/", "/sse", "/messages", "//mcp", "/mcp//", "/MCP", "/mcp/../sse",
		"/sse/../mcp", "/mcp/x", "/mcp%2f..%2fsse", "/mcp;x", "/mcp.json",
		"/.well-known/../mcp", "/.well-known/x", "/mcp/.well-known/openid-configuration", "/token/../sse",
	} {
		for _, token := range []string{"", g.Token} {
			reply := g.Caddy.Client(token).In(harness.Sessions).At(g.Caddy.URL+path).Post(t, blocked)
			harness.WantNoText(t, reply.Body, "called")
		}
		g.Caddy.Client("").At(g.Caddy.URL+path).Do(t, http.MethodGet, "")
	}
	g.At(g.Caddy.URL+"/sse").Do(t, http.MethodGet, "").WantStatus(t, http.StatusNotFound)
	upgrade := g.In(harness.Sessions).With("Connection", "Upgrade")
	for _, protocols := range []string{"websocket", "h2c, websocket"} {
		upgrade.With("Upgrade", protocols).Do(t, http.MethodGet, "").WantStatus(t, http.StatusBadRequest)
	}
	for _, x := range g.Upstream.Requests("") {
		if x.Method != "tools/list" || x.HTTP.RequestURI != "/mcp" { // the gate's own
			t.Errorf("the upstream got %s", x)
		}
	}

	// Java's client offers h2c on every request. It is served without, and the offer goes no further.
	upgrade.With("Upgrade", "h2c").Call(t, "read_item", `{}`).WantResult(t)
	wantHeaders(t, g.Upstream.WantRequests(t, "tools/call", 1)[0], map[string]string{"Upgrade": "", "Connection": ""})
}

func TestPublicPaths(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "public /health")
	g.Upstream.Handle("GET", func(x *harness.Exchange) { x.Write("text/plain", "healthy") })
	anyone := harness.Client{URL: g.Caddy.URL + "/health"}

	anyone.Post(t, harness.CallOf("delete_item"))
	g.At(anyone.URL).Call(t, "read_item", `{}`)
	anyone.Do(t, http.MethodDelete, "")
	for _, path := range []string{"/x", "/../mcp", "z"} {
		anyone.At(anyone.URL+path).Do(t, http.MethodGet, "")
	}
	g.Upstream.WantRequests(t, "", 0)

	harness.WantText(t, anyone.Do(t, http.MethodGet, "").WantStatus(t, http.StatusOK).Body, "healthy")
	anyone.Do(t, http.MethodHead, "")
	g.Upstream.WantRequests(t, "", 2)

	g.At(anyone.URL).With("Mcp-Session-Id", "s").With("Last-Event-ID", "1").Do(t, http.MethodGet, "")
	anyone.Do(t, http.MethodGet, harness.CallOf("delete_item"))
	for _, x := range g.Upstream.Requests("") {
		harness.WantNoText(t, fmt.Sprint(x.HTTP.Header, x.Body), "Mcp-", "Last-Event-Id", g.Token, "delete_item")
	}
}

func TestSeveralEndpoints(t *testing.T) {
	t.Parallel()
	a := harness.NewUpstream(t)
	b := harness.NewUpstream(t, harness.Tool("read_item", "write"), harness.Tool("only_b", "read"), harness.Tool("secret", "read"))
	caddy := harness.Start(t, fmt.Sprintf(`{$URL} {
		handle /a/mcp {
			reverse_proxy %s
		}
		handle_path /b/* {
			reverse_proxy %s
		}
		mcp {$URL} {
			deny secret stage_item
			endpoint /a/mcp /old /older {
				ceiling write
			}
			endpoint /b/mcp
		}
	}`, a.Addr, b.Addr))
	atA := caddy.Client(caddy.Key(t, "a", "delete", "--endpoint", "/a/mcp")).At(caddy.URL + "/a/mcp")
	atB := caddy.Client(caddy.Key(t, "b", "delete", "--endpoint", "/b/mcp")).At(caddy.URL + "/b/mcp")

	harness.WantReach(t, atB, b, []string{"read_item", "only_b", "secret"}, []string{"only_b"})
	for _, path := range []string{"/a/mcp", "/a/mcp/", "/old", "/older/"} {
		harness.WantReach(t, atA.At(caddy.URL+path), a, harness.Items, []string{"read_item", "write_item"})
		for _, x := range a.Requests("") {
			if x.HTTP.RequestURI != "/a/mcp" {
				t.Errorf("through %s the upstream got %s", path, x)
			}
		}
	}
	for _, x := range b.Requests("") {
		if x.HTTP.RequestURI != "/mcp" {
			t.Errorf("handle_path did not apply to %s", x)
		}
	}

	atA.Call(t, "only_b", `{}`).WantError(t, http.StatusOK, -32602)
	atA.At(atB.URL).List(t).WantStatus(t, http.StatusUnauthorized)
	atB.At(caddy.URL+"/old").List(t).WantStatus(t, http.StatusUnauthorized)
	atB.At(caddy.URL+"/b/sse").List(t).WantStatus(t, http.StatusNotFound)
	atA.At(caddy.URL+"/mcp").List(t).WantStatus(t, http.StatusNotFound)
}

func TestGateRunsFirstWhereverItIsWritten(t *testing.T) {
	t.Parallel()
	const mcp = "mcp {$URL} {\nsign_in off\n}\n"
	for name, site := range map[string]string{
		"after reverse_proxy": "reverse_proxy {$UP}\n" + mcp,
		"after handle":        "handle {\nreverse_proxy {$UP}\n}\n" + mcp,
		"after route":         "route {\nreverse_proxy {$UP}\n}\n" + mcp,
		"first in a route":    "route {\n" + mcp + "reverse_proxy {$UP}\n}\n",
		"in the only handle":  "handle {\nreverse_proxy {$UP}\n" + mcp + "}\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := harness.NewUpstream(t)
			caddy := harness.Start(t, "{$URL} {\n"+site+"}", "UP="+up.Addr)
			harness.WantReach(t, caddy.Client(""), up, harness.Items, harness.Items[:1])
		})
	}
}

func TestEndpointWithNothingBehindIt(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, "{$URL} {\nmcp {$URL} {\nsign_in off\n}\nhandle /elsewhere {\nrespond 204\n}\n}")
	caddy.Client("").List(t).WantError(t, http.StatusBadGateway, 0, "reverse_proxy")
}

func TestOrigin(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t,
		"http://:{$PORT} {\nmcp https://mcp.example.test {\norigins app.example.test\n}\nreverse_proxy "+up.Addr+"\n}")
	client := caddy.Client(caddy.Key(t, "ana", "read"))

	for _, origin := range []string{
		"https://elsewhere.test", "null", "https://x.app.example.test", "https://app.example.test.elsewhere.test",
		"http://localhost.elsewhere.test", "http://127.0.0.1.elsewhere.test",
	} {
		reply := client.With("Origin", origin).List(t).WantStatus(t, http.StatusForbidden)
		harness.WantText(t, reply.Body, origin)
		harness.WantNoText(t, fmt.Sprint(reply.Header), "Access-Control-Allow-Origin")
		client.With("Origin", origin).With("Access-Control-Request-Method", "POST").Do(t, http.MethodOptions, "").
			WantStatus(t, http.StatusForbidden)
	}
	up.WantRequests(t, "", 0)

	// The upstream's own, wider, CORS must not show through.
	up.Handle("tools/list", func(x *harness.Exchange) {
		x.W.Header().Set("Access-Control-Allow-Origin", "*")
		up.Answer(x)
	})
	client.List(t).WantTools(t, "read_item")
	for _, origin := range []string{
		"http://localhost:6274", "http://127.0.0.1:8", "http://[::1]:8", "https://mcp.example.test", "https://app.example.test",
	} {
		admitted := client.With("Origin", origin)
		stranger := caddy.Client("").With("Origin", origin)
		preflight := stranger.With("Access-Control-Request-Method", "POST").
			With("Access-Control-Request-Headers", "authorization,content-type,last-event-id,mcp-param-region").
			Do(t, http.MethodOptions, "")
		harness.WantText(t, strings.ToLower(preflight.Header.Get("Access-Control-Allow-Headers")),
			"authorization", "last-event-id", "mcp-param-region")

		answers := []*harness.Reply{
			admitted.List(t).WantResult(t), stranger.List(t).WantStatus(t, http.StatusUnauthorized), admitted.Post(t, "{"),
		}
		for _, reply := range answers {
			harness.WantText(t, strings.ToLower(reply.Header.Get("Access-Control-Expose-Headers")), "www-authenticate", "mcp-session-id")
		}
		for _, reply := range append(answers, preflight.WantStatus(t, http.StatusNoContent)) {
			if got := strings.Join(reply.Header.Values("Access-Control-Allow-Origin"), ", "); got != origin {
				t.Errorf("%s: allows %q with %s", origin, got, reply)
			}
		}
	}
}
