package harness

import (
	"net/http"
	"slices"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

var (
	// RankedLevels are the levels that a ceiling can be, from the lowest up.
	RankedLevels = []string{"read", "stage", "write", "delete"}
	// Items are the tools that [NewUpstream] has by default.
	Items = []string{"read_item", "stage_item", "write_item", "delete_item", "activate_item"}
)

// WantReach checks that, of all the tools, just the permitted are listed, can
// be called, and arrive.
func WantReach(t *testing.T, client Client, up *Upstream, all, permitted []string) {
	t.Helper()
	up.Forget()
	for _, tool := range all {
		reply := client.Call(t, tool, `{}`)
		if slices.Contains(permitted, tool) {
			reply.WantResult(t, "called "+tool)
		} else {
			reply.WantToolError(t)
		}
	}
	up.WantRequests(t, "tools/call", len(permitted))
	client.List(t).WantTools(t, permitted...)
}

// AwaitListed waits until the client is offered just these tools.
func AwaitListed(t *testing.T, client Client, names ...string) {
	t.Helper()
	testenv.Eventually(t, "a list of that many tools", func() bool { return len(client.List(t).Result.Tools) == len(names) })
	client.List(t).WantTools(t, names...)
}

// WantIdleStreamsEnd opens an idle stream of each era and starts a call. Then
// change must end the streams, and let the call finish.
func WantIdleStreamsEnd(t *testing.T, g Deployment, change func()) {
	t.Helper()
	finish := make(chan struct{})
	g.Upstream.Handle("GET", HoldStream)
	g.Upstream.Handle("subscriptions/listen", HoldStream)
	g.Upstream.Handle("read_item", func(x *Exchange) {
		x.Event(Progress)
		x.Wait(finish)
		x.Event(x.Response(TextResult("finished")))
	})
	idle := []*Stream{g.Initialize(t).Send(t, http.MethodGet, ""), g.Open(t, "subscriptions/listen", `{"notifications":{}}`)}
	call := g.Open(t, "tools/call", `{"name":"read_item"}`)
	for _, stream := range append(idle, call) {
		stream.WantEvent(t, Progress)
	}

	change()
	for _, stream := range idle {
		stream.Rest(t)
	}
	close(finish)
	call.Rest(t).WantResult(t, "finished")
	g.Upstream.Handle("read_item", nil)
}
