package gate

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const unknownOutcome = "may have been carried out"

// failFirst returns a handler that is fail n times, and then answers as usual.
func failFirst(up *harness.Upstream, n int32, fail func(*harness.Exchange)) func(*harness.Exchange) {
	var seen atomic.Int32
	return func(x *harness.Exchange) {
		if seen.Add(1) <= n {
			fail(x)
		} else {
			up.Answer(x)
		}
	}
}

func TestWhatIsRetried(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling delete")
	failures := []struct {
		name        string
		fail        func(*harness.Exchange)
		read, other bool // whether it is retried
	}{
		{"408", harness.AnswerStatus(408), true, true},
		{"429", harness.AnswerStatus(429), true, true},
		{"500", harness.AnswerStatus(500), false, false},
		{"502", harness.AnswerStatus(502), true, false},
		{"503", harness.AnswerStatus(503, "Retry-After", "1"), true, false},
		{"504", harness.AnswerStatus(504), true, false},
		{"no_answer", (*harness.Exchange).HangUp, true, false},
		{"half_an_answer", func(x *harness.Exchange) {
			x.Write(harness.JSONType, `{"jsonrpc":"2.0","res`)
			x.HangUp()
		}, true, false},
	}
	var tools []string
	for _, failure := range failures {
		for _, level := range harness.RankedLevels {
			tools = append(tools, harness.Tool(level+failure.name, level))
			g.Upstream.Handle(level+failure.name, failFirst(g.Upstream, 1, failure.fail))
		}
	}
	g.Upstream.SetTools(tools...)

	harness.Together(t, len(tools), func(t *testing.T, i int) {
		failure, level := failures[i/len(harness.RankedLevels)], harness.RankedLevels[i%len(harness.RankedLevels)]
		tool := level + failure.name
		// With this header net/http would send the request again by itself.
		reply := g.With("Idempotency-Key", "k").Call(t, tool, `{"n":1}`)
		switch {
		case failure.other || failure.read && level == "read":
			reply.WantResult(t, "called "+tool)
			if sent := g.Upstream.WantRequests(t, tool, 2); sent[0].Body != sent[1].Body {
				t.Errorf("the attempts differ: %s", sent)
			}
			return
		case level == "read":
			harness.WantNoText(t, reply.WantError(t, http.StatusBadGateway, 0).Body, unknownOutcome)
		default:
			reply.WantToolError(t, unknownOutcome, "before you repeat")
		}
		g.Upstream.WantRequests(t, tool, 1)
	})
}

func TestErrorTextIsNotRetried(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("read_item", func(x *harness.Exchange) {
		x.Result(`{"isError":true,"content":[{"type":"text","text":"503 Service Unavailable, try again"}]}`)
	})
	g.Call(t, "read_item", `{}`).WantToolError(t, "try again")
	g.Upstream.WantRequests(t, "read_item", 1)
}

func TestThreeAttemptsWithGrowingWaits(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("read_item", harness.AnswerStatus(503))
	g.Call(t, "read_item", `{}`).WantError(t, http.StatusServiceUnavailable, 0, "503")

	sent := g.Upstream.WantRequests(t, "read_item", 3)
	if first, second := sent[1].At.Sub(sent[0].At), sent[2].At.Sub(sent[1].At); first < 500*time.Millisecond || second < time.Second {
		t.Errorf("waited only %v and %v", first, second)
	}
	harness.WantFields(t, g.Caddy.AwaitEntry(t, harness.AuditLogger, "read_item"), harness.Entry{"attempts": "3"})
}

func TestRetryAfter(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write")
	g.Upstream.Handle("write_item", failFirst(g.Upstream, 1, harness.AnswerStatus(429, "Retry-After", "2")))
	g.Call(t, "write_item", `{}`).WantResult(t)
	if sent := g.Upstream.WantRequests(t, "write_item", 2); sent[1].At.Sub(sent[0].At) < 2*time.Second {
		t.Errorf("came back after %v", sent[1].At.Sub(sent[0].At))
	}

	g.Upstream.Handle("stage_item", harness.AnswerStatus(429, "Retry-After", "600"))
	reply := g.Call(t, "stage_item", `{}`).WantError(t, http.StatusTooManyRequests, 0)
	harness.WantText(t, reply.Header.Get("Retry-After"), "600")
	harness.WantNoText(t, reply.Body, unknownOutcome)
	g.Upstream.WantRequests(t, "stage_item", 1)
}

func TestWriteIsRetriedWhenNoConnectionWasMade(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	// With no kept connection, a stopped upstream can only refuse a new one.
	caddy := harness.Start(t, harness.Gate(up.Addr+" {\ntransport http {\nkeepalive off\n}\n}", "sign_in off", "ceiling write"))
	g := harness.Deployment{Client: caddy.Client(""), Caddy: caddy, Upstream: up}
	g.ScriptList(harness.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{"tools":TOOLS,"ttlMs":300000}}`)
	g.Call(t, "read_item", `{}`).WantResult(t)

	up.Stop()
	harness.WantNoText(t, g.Call(t, "write_item", `{}`).WantError(t, http.StatusBadGateway, 0).Body, unknownOutcome)
	harness.WantFields(t, caddy.AwaitEntry(t, harness.AuditLogger, "write_item"), harness.Entry{"attempts": "3"})

	up.Start(t)
	g.Call(t, "write_item", `{}`).WantResult(t)
	up.WantRequests(t, "write_item", 1)
}

// A connection that the upstream closes unanswered has been used before, which
// is when HTTP clients are tempted to resend.
func TestProxyRetriesDoNotRepeatAWrite(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	client := harness.Start(t, harness.Gate(up.Addr+" {\nlb_retries 3\n}", "sign_in off", "ceiling write")).Client("")
	client.Call(t, "read_item", `{}`).WantResult(t)
	up.Handle("write_item", (*harness.Exchange).HangUp)
	client.Call(t, "write_item", `{}`).WantToolError(t, unknownOutcome)
	up.WantRequests(t, "write_item", 1)
}

func TestClientThatLeavesEndsTheRetries(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("read_item", harness.AnswerStatus(503, "Retry-After", "20"))
	conn := g.Dial(t, harness.CallOf("read_item"))
	testenv.Eventually(t, "the first attempt", func() bool { return len(g.Upstream.Requests("read_item")) > 0 })
	conn.Close()
	g.Caddy.AwaitEntry(t, harness.AuditLogger, "read_item")
	g.Upstream.WantRequests(t, "read_item", 1)
}

func TestOwnListIsRetriedThroughHandleBlocks(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	client := harness.Start(t,
		"{$URL} {\nmcp {$URL} {\nsign_in off\n}\nhandle /mcp {\nreverse_proxy "+up.Addr+"\n}\nhandle {\nrespond 404\n}\n}").Client("")
	up.Handle("tools/list", failFirst(up, 1, harness.AnswerStatus(502)))
	up.Handle("read_item", failFirst(up, 2, harness.AnswerStatus(502)))
	harness.Together(t, 10, func(t *testing.T, _ int) { client.Call(t, "read_item", `{}`).WantResult(t) })
	up.WantRequests(t, "tools/list", 2)
}

func TestOwnListIsCutOffAtTheBudget(t *testing.T) {
	t.Parallel()
	testenv.Slow(t, "it waits 30 s")
	g := harness.OpenGate(t)
	g.Upstream.Handle("tools/list", func(x *harness.Exchange) { x.Wait(nil) })
	g.Call(t, "read_item", `{}`).WantError(t, http.StatusBadGateway, 0, "30s")
	g.Upstream.WantRequests(t, "tools/call", 0)
}
