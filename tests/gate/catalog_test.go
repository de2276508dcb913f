package gate

import (
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestCallWithNoListFirstAfterARestart(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	session := g.Initialize(t)
	for _, client := range []harness.Client{session, g.Client} {
		g.Caddy.Kill()
		g.Caddy.Start(t)
		client.Call(t, "delete_item", `{}`).WantToolError(t, "delete")
		client.Call(t, "read_item", `{}`).WantResult(t)
	}
	g.Upstream.WantRequests(t, "delete_item", 0)
}

func TestCallIsRefusedIfToolsCannotBeListed(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	for name, list := range map[string]func(*harness.Exchange){
		"500":      harness.AnswerStatus(500),
		"not JSON": func(x *harness.Exchange) { x.Write("text/html", "<h1>Welcome</h1>") },
		"an error": func(x *harness.Exchange) {
			x.Write(harness.JSONType, `{"jsonrpc":"2.0","id":`+string(x.ID)+`,"error":{"code":-32603,"message":"broken"}}`)
		},
	} {
		g.Upstream.Handle("tools/list", list)
		if reply := g.Call(t, "read_item", `{}`); reply.Error == nil {
			t.Errorf("%s: %s", name, reply)
		}
	}
	g.Upstream.WantRequests(t, "tools/call", 0)

	g.Upstream.Handle("tools/list", nil)
	g.Call(t, "read_item", `{}`).WantResult(t)
}

func TestConcurrentCallsShareOneList(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, "{\nmetrics\n}\n"+harness.Gate(up.Addr, "sign_in off"))
	release := make(chan struct{})
	up.Handle("tools/list", func(x *harness.Exchange) {
		x.Wait(release)
		up.Answer(x)
	})

	// The upstream holds its list back until all the calls are in the gate.
	var calls sync.WaitGroup
	defer calls.Wait()
	calls.Go(func() {
		harness.Together(t, 20, func(t *testing.T, _ int) { caddy.Client("").Call(t, "read_item", `{}`).WantResult(t) })
	})
	allWaiting := regexp.MustCompile(`(?m)^caddy_http_requests_in_flight\{.*\} 20$`)
	caddy.Process.Await(t, "20 calls in flight", func() bool { return allWaiting.MatchString(caddy.Metrics(t)) })
	close(release)
	calls.Wait()

	up.WantRequests(t, "tools/list", 1)
	up.WantRequests(t, "tools/call", 20)
}

func TestListsMayDifferByCaller(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("tools/list", func(x *harness.Exchange) {
		level := map[string]string{"Bearer ana": "read", "Bearer bo": "delete"}[x.HTTP.Header.Get("Authorization")]
		x.Result(`{"tools":[` + harness.Tool("query", level) + `]}`)
	})
	harness.Together(t, 10, func(t *testing.T, _ int) {
		g.As("ana").Call(t, "query", `{}`).WantResult(t)
		g.As("bo").Call(t, "query", `{}`).WantToolError(t)
	})
	g.Upstream.WantRequests(t, "tools/call", 10)
}

func TestListChangedEndsWhatTheGateKnows(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, harness.Deployment) *harness.Stream{
		"GET": func(t *testing.T, g harness.Deployment) *harness.Stream {
			return g.In(harness.Sessions).Send(t, http.MethodGet, "")
		},
		"subscriptions/listen": func(t *testing.T, g harness.Deployment) *harness.Stream {
			return g.Open(t, "subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
		},
		"other": func(t *testing.T, g harness.Deployment) *harness.Stream {
			return g.Open(t, "tools/call", `{"name":"other"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.OpenGate(t)
			g.Upstream.SetTools(annotated("tool", `"readOnlyHint":true`), harness.Tool("other", "read"))
			g.ScriptList(harness.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{"tools":TOOLS,"ttlMs":300000,"cacheScope":"public"}}`)
			g.Call(t, "tool", `{}`).WantResult(t)

			g.Upstream.SetTools(annotated("tool", `"destructiveHint":true`))
			g.Upstream.Handle(name, func(x *harness.Exchange) {
				x.Event(harness.ListChanged)
				x.Wait(nil)
			})
			open(t, g).WantEvent(t, "list_changed")
			g.Call(t, "tool", `{}`).WantToolError(t)
			g.List(t).WantTools(t)
			g.Upstream.WantRequests(t, "tool", 1)
		})
	}
}

func TestKnowledgeEndsWithTheUpstreamsTTL(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.ScriptList(harness.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{"tools":TOOLS,"ttlMs":200}}`)
	g.Call(t, "read_item", `{}`).WantResult(t)
	g.Upstream.SetTools(harness.Tool("read_item", "write"))
	time.Sleep(250 * time.Millisecond) // the TTL runs on Caddy's clock, and the first call after it must be refused
	g.Call(t, "read_item", `{}`).WantToolError(t)
}

func TestCacheHints(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "cache_hints prompts/list 1m")
	for _, tc := range []struct {
		method, upstream string
		ttl              int
	}{
		{"tools/list", `"tools":[]`, 300000},
		{"tools/list", `"tools":[],"ttlMs":0,"cacheScope":"public"`, 300000},
		{"tools/list", `"tools":[],"ttlMs":-5`, 300000},
		{"tools/list", `"tools":[],"ttlMs":1,"resultType":"complete"`, 1},
		{"tools/list", `"tools":[],"ttlMs":900000`, 300000},
		{"prompts/list", `"prompts":[]`, 60000},
		{"resources/list", `"resources":[]`, 0},
		{"resources/templates/list", `"resourceTemplates":[],"ttlMs":7000,"cacheScope":"public"`, 7000},
		{"resources/read", `"cacheScope":"public","contents":[{"text":"` + harness.Filler(100_000) + `"}]`, 0},
		{"server/discover", `"supportedVersions":["2026-07-28"],"capabilities":{},"cacheScope":"public"`, 0},
	} {
		g.Upstream.Handle(tc.method, func(x *harness.Exchange) { x.Result("{" + tc.upstream + "}") })
		params := `{}`
		if tc.method == "resources/read" {
			params = `{"uri":"test://a"}`
		}
		reply := g.As(tc.upstream[max(0, len(tc.upstream)-30):]).Request(t, tc.method, params).WantResult(t)
		if got := reply.Result; got.TTLMs == nil || *got.TTLMs != tc.ttl || got.CacheScope != "private" || got.ResultType != "complete" {
			t.Errorf("%s {%.80s}: want ttlMs %d, private and complete, got %s", tc.method, tc.upstream, tc.ttl, reply)
		}
		harness.WantNoText(t, reply.Body, "public")
	}

	g.Upstream.Handle("tools/list", nil)
	harness.WantNoText(t, g.In(harness.Sessions).List(t).WantResult(t).Body, "ttlMs", "cacheScope", "resultType")
	harness.WantNoText(t, g.Call(t, "read_item", `{}`).WantResult(t).Body, "ttlMs", "cacheScope")

	g.Upstream.Handle("resources/read", func(x *harness.Exchange) { x.Result(`{"resultType":"input_required","requestState":"s"}`) })
	harness.WantNoText(t, g.Request(t, "resources/read", `{"uri":"test://a"}`).WantResult(t).Body, "ttlMs", "complete")
}

func TestListFromMemoryOnlyAsTheUpstreamGranted(t *testing.T) {
	t.Parallel()
	for hints, asked := range map[string]int{
		`"resultType":"complete"`:               4,
		`"ttlMs":0,"cacheScope":"public"`:       4,
		`"ttlMs":300000`:                        2,
		`"ttlMs":300000,"cacheScope":"private"`: 2,
		`"ttlMs":300000,"cacheScope":"public"`:  1,
	} {
		t.Run(hints, func(t *testing.T) {
			t.Parallel()
			g := harness.KeyedGate(t, "ceiling stage")
			g.ScriptList(harness.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{"tools":TOOLS,`+hints+`}}`)
			bo := g.Caddy.Client(g.Caddy.Key(t, "bo", "read"))
			for range 2 {
				g.List(t).WantTools(t, "read_item", "stage_item")
				bo.List(t).WantTools(t, "read_item")
			}
			g.Upstream.WantRequests(t, "tools/list", asked)
		})
	}
}

func TestCallerWhoLeavesDoesNotFailTheSharedList(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	release := make(chan struct{})
	g.Upstream.Handle("tools/list", func(x *harness.Exchange) {
		x.Wait(release)
		g.Upstream.Answer(x)
	})
	first := g.Dial(t, harness.CallOf("read_item"))
	testenv.Eventually(t, "the gate's own list", func() bool { return len(g.Upstream.Requests("tools/list")) > 0 })
	time.AfterFunc(200*time.Millisecond, func() { first.Close() })
	time.AfterFunc(400*time.Millisecond, func() { close(release) })
	g.In(harness.Sessions).Call(t, "read_item", `{}`).WantResult(t)
}
