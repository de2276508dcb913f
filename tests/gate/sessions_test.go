package gate

import (
	"net/http"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestSessionBelongsToItsCallerAndEndpoint(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "endpoint /mcp", "endpoint /other")
	g.Upstream.Handle("initialize", func(x *harness.Exchange) {
		x.W.Header().Set("Mcp-Session-Id", "inner.id-1")
		x.Result(`{"protocolVersion":"2025-11-25","capabilities":{}}`)
	})
	session := g.As("ana").Initialize(t)
	session.Call(t, "read_item", `{}`).WantResult(t)
	session.Do(t, http.MethodGet, "").WantStatus(t, http.StatusMethodNotAllowed)
	session.Do(t, http.MethodDelete, "").WantStatus(t, http.StatusAccepted)
	for _, x := range g.Upstream.Requests("")[1:] {
		wantHeaders(t, x, map[string]string{"Mcp-Session-Id": "inner.id-1"})
	}

	g.Upstream.Forget()
	for _, stranger := range []harness.Client{
		session.With("Authorization", "Bearer bo"), session.At(g.Caddy.URL + "/other"), session.With("Mcp-Session-Id", "inner.id-1"),
	} {
		stranger.Call(t, "read_item", `{}`).WantStatus(t, http.StatusNotFound)
		stranger.Do(t, http.MethodGet, "").WantStatus(t, http.StatusNotFound)
		stranger.Do(t, http.MethodDelete, "").WantStatus(t, http.StatusNotFound)
	}
	g.Upstream.WantRequests(t, "", 0)

	// Nor does the newer era, which has no sessions, carry one past the check.
	g.As("bo").With("Mcp-Session-Id", "inner.id-1").List(t)
	for _, x := range g.Upstream.Requests("") {
		wantHeaders(t, x, map[string]string{"Mcp-Session-Id": ""})
	}

	g.Caddy.Restart(t)
	session.List(t).WantTools(t, "read_item")
}

func TestLostSessionIsPassedOn(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "ceiling write")
	session := g.Initialize(t)
	g.Upstream.Handle("POST", harness.AnswerStatus(http.StatusNotFound))
	session.Call(t, "write_item", `{}`).WantStatus(t, http.StatusNotFound) // found out by the gate's own list
	session.List(t).WantStatus(t, http.StatusNotFound)

	g.Upstream.Handle("POST", nil)
	g.Upstream.Handle("tools/call", harness.AnswerStatus(http.StatusNotFound))
	session.Call(t, "write_item", `{}`).WantStatus(t, http.StatusNotFound)
}

func TestRefreshAndClientResponseInTheMiddleOfACall(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr, harness.OwnerLine))
	grant := caddy.SignIn(t, harness.Passphrase, "read")
	session := caddy.Client(grant.AccessToken).Initialize(t)

	const question = `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"Which?"}}`
	const answer = `{"jsonrpc":"2.0","id":"q","result":{"action":"accept"}}`
	answered := make(chan struct{})
	up.Handle("read_item", func(x *harness.Exchange) {
		x.Event(question)
		x.Wait(answered)
		x.Event(x.Response(harness.TextResult("thanks")))
	})
	call := session.Open(t, "tools/call", `{"name":"read_item"}`)
	call.WantEvent(t, question)

	session.Token = grant.Refresh(t).AccessToken
	up.Forget()
	session.Post(t, answer).WantStatus(t, http.StatusAccepted)
	harness.WantText(t, up.WantRequests(t, "", 1)[0].Body, answer)
	close(answered)
	call.Rest(t).WantResult(t, "thanks")
	session.List(t).WantTools(t, "read_item")
}

func TestMultiRoundTripCall(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	const interim = `{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}},"requestState":"s"}`
	const again = `"inputResponses":{"a":{"roots":[]}},"requestState":"s"`
	g.Upstream.Handle("read_item", failFirst(g.Upstream, 1, func(x *harness.Exchange) { x.Result(interim) }))

	harness.WantText(t, g.Call(t, "read_item", `{}`).Body, interim)
	g.Request(t, "tools/call", `{"name":"read_item",`+again+`}`).WantResult(t, "called")
	g.Request(t, "tools/call", `{"name":"write_item",`+again+`}`).WantToolError(t)
	harness.WantText(t, g.Upstream.WantRequests(t, "tools/call", 2)[1].Body, again)
}
