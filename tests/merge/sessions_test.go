package merge

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func sessionOf(x *harness.Exchange) string { return x.HTTP.Header.Get("Mcp-Session-Id") }

// lastSession returns the session of a server's latest request of a kind.
func lastSession(up *harness.Upstream, key string) string {
	requests := up.Requests(key)
	return sessionOf(requests[len(requests)-1])
}

// loseSession has a server answer 404 in a session, as it would after a restart.
func loseSession(up *harness.Upstream, id string) {
	up.Handle(http.MethodPost, func(x *harness.Exchange) {
		if sessionOf(x) == id {
			x.W.WriteHeader(http.StatusNotFound)
			return
		}
		up.Answer(x)
	})
}

func TestSubscriptionsOutlastAServersSession(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.b.Handle("resources/list",
		answerWith(`{"resources":[{"uri":"memo://kept"},{"uri":"memo://left"},{"uri":"memo://refused"}]}`))
	p.b.Handle("resources/subscribe", func(x *harness.Exchange) {
		if strings.Contains(x.Body, "refused") {
			x.Event(`{"jsonrpc":"2.0","id":` + string(x.ID) + `,"error":{"code":-32602,"message":"no"}}`)
			return
		}
		x.Result(`{}`)
	})
	ana := p.join(t, "ana", harness.Sessions)
	ana.Request(t, "resources/subscribe", `{"uri":"memo://kept"}`).WantResult(t)
	ana.Request(t, "resources/subscribe", `{"uri":"memo://left"}`).WantResult(t)
	ana.Request(t, "resources/unsubscribe", `{"uri":"memo://left"}`).WantResult(t)
	ana.Request(t, "resources/subscribe", `{"uri":"memo://refused"}`).WantError(t, http.StatusOK, -32602)

	wantRenewal := func() {
		t.Helper()
		loseSession(p.b, lastSession(p.b, "resources/subscribe"))
		p.b.Forget()
		ana.Call(t, "b_two", `{}`).WantResult(t)
		renewal := p.b.WantRequests(t, "resources/subscribe", 1)[0]
		harness.WantText(t, renewal.Body, "memo://kept")
		if sessionOf(renewal) != lastSession(p.b, "two") {
			t.Error("the subscription is not in the new session")
		}
	}
	wantRenewal()
	p.Restart(t)
	wantRenewal()
	p.a.WantRequests(t, "resources/subscribe", 0)

	ana.Request(t, "resources/subscribe", `{"uri":"memo://`+harness.Filler(200_000)+`"}`).
		WantError(t, http.StatusOK, -32000, "Unsubscribe from some")
}

func TestAServersBareStatusFailsOneRequest(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		ana := p.join(t, "ana", version)
		for _, status := range []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed} {
			p.b.Handle("two", harness.AnswerStatus(status))
			ana.Call(t, "b_two", `{}`).WantToolError(t, "The server b", http.StatusText(status))
		}

		p.b.Handle("two", func(x *harness.Exchange) {
			x.W.Header().Set("Content-Type", harness.JSONType)
			x.W.WriteHeader(http.StatusBadRequest)
			x.Write(harness.JSONType, `{"jsonrpc":"2.0","id":`+string(x.ID)+
				`,"error":{"code":-32021,"message":"no forms","data":{"requiredCapabilities":{}}}}`)
		})
		status := http.StatusOK
		if version == harness.Stateless {
			status = http.StatusBadRequest
		}
		reply := ana.Call(t, "b_two", `{}`).WantError(t, status, -32021, "no forms")
		harness.WantText(t, reply.Body, "requiredCapabilities")
	})
}

// twoReplicas returns a pair, and the URL of a second gate with the same config and store.
func twoReplicas(t *testing.T) (p pair, second string) {
	t.Helper()
	p = pair{Caddy: harness.New(t), a: mockServer(t, "one"), b: mockServer(t, "two")}
	site := harness.UpstreamSite(urlServer("a", p.a), urlServer("b", p.b), "store "+p.Dir+"/shared.db")
	site = strings.Replace(site, "mcp {$URL}", "mcp "+p.URL, 1)
	p.Configure(t, site)
	p.Start(t)
	return p, harness.Start(t, site).Client("").URL
}

func TestAReplicaAdoptsTheSessionThatReplacedALostOne(t *testing.T) {
	t.Parallel()
	p, second := twoReplicas(t)
	ana := p.join(t, "ana", harness.Sessions)
	callBoth := func() {
		ana.Call(t, "b_two", `{}`).WantResult(t)
		ana.At(second).Call(t, "b_two", `{}`).WantResult(t)
	}
	callBoth()
	loseSession(p.b, lastSession(p.b, "two"))
	p.b.Forget()
	callBoth()
	p.b.WantRequests(t, "initialize", 1)
}

func TestReplicasThatOpenASessionAtOnceKeepOne(t *testing.T) {
	t.Parallel()
	p, second := twoReplicas(t)
	p.join(t, "ana", harness.Sessions) // with b's description known, the next handshake opens no session there
	ana := p.join(t, "ana", harness.Sessions)
	var handshakes atomic.Int32
	both := make(chan struct{})
	p.b.Handle("initialize", func(x *harness.Exchange) {
		if handshakes.Add(1) == 2 {
			close(both)
		}
		x.Wait(both)
		p.b.Answer(x)
	})
	replicas := []harness.Client{ana.Client, ana.At(second)}
	harness.Together(t, 2, func(t *testing.T, i int) { replicas[i].Call(t, "b_two", `{}`).WantResult(t) })

	calls := p.b.WantRequests(t, "two", 2)
	if sessionOf(calls[0]) != sessionOf(calls[1]) {
		t.Fatal("the replicas are in different sessions")
	}
	testenv.Eventually(t, "the spare session to end", func() bool { return len(p.b.Requests(http.MethodDelete)) == 1 })
	if lastSession(p.b, http.MethodDelete) == sessionOf(calls[0]) {
		t.Error("the session in use was ended")
	}
}
