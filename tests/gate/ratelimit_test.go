package gate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestRateLimitsOutlastReloadsAndRestarts(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write", "rate_limit 3 24h")
	reader, writer := g.As("reader"), g.As("writer")
	callBoth := func() {
		for range 3 {
			reader.Call(t, "read_item", `{}`)
			writer.Call(t, "write_item", `{}`)
		}
	}
	callBoth()
	// The calls so far count against a limit that is edited, too.
	for _, limit := range []string{"rate_limit 3 12h", "rate_limit 4 48h"} {
		g.Caddy.Reload(t, harness.Gate(g.Upstream.Addr, "sign_in off", "ceiling write", limit))
		callBoth()
	}
	g.Upstream.WantRequests(t, "read_item", 4)
	reader.Call(t, "write_item", `{}`).WantToolError(t, "4 calls in 48h")
	writer.Call(t, "read_item", `{}`).WantToolError(t, "4 calls in 48h")

	g.Caddy.Kill()
	g.Caddy.Start(t)
	writer.Call(t, "write_item", `{}`).WantToolError(t, "4 calls in 48h")
	g.Upstream.WantRequests(t, "write_item", 4)
}

// wantSharedLimit checks that two replicas let 5 of one caller's 30 writes through.
func wantSharedLimit(t *testing.T, up *harness.Upstream, replicas ...harness.Client) {
	t.Helper()
	harness.Together(t, 30, func(t *testing.T, i int) {
		replicas[i%2].Call(t, "write_item", `{}`).WantStatus(t, http.StatusOK)
	})
	up.WantRequests(t, "write_item", 5)
}

func TestRateLimitAcrossReplicasOnSQLite(t *testing.T) {
	t.Parallel()
	a, b := harness.TwoReplicas(t, "sign_in off", "ceiling write", "rate_limit 5 24h")
	wantSharedLimit(t, a.Upstream, a.Client, b.Client)
}

func TestRateLimitAcrossReplicasOnPostgres(t *testing.T) {
	t.Parallel()
	postgres := testenv.StartPostgres(t)
	up := harness.NewUpstream(t)
	config := harness.Gate(up.Addr, "sign_in off", "ceiling write", "rate_limit 5 24h", "store {env.DATABASE}")
	config = strings.Replace(config, "mcp {$URL}", "mcp http://localhost", 1)
	a := harness.Start(t, config, "DATABASE="+postgres.URL)
	b := harness.Start(t, config, "DATABASE="+postgres.URL)
	wantSharedLimit(t, up, a.Client(""), b.Client(""))

	bo := a.Client("bo")
	postgres.Stop(t)
	bo.Call(t, "write_item", `{}`).
		WantError(t, http.StatusServiceUnavailable, 0, "rate limit", "store", "othing was sent")
	bo.Call(t, "read_item", `{}`).WantResult(t)
	up.WantRequests(t, "write_item", 5)
	postgres.Start(t)
	bo.Call(t, "write_item", `{}`).WantResult(t)
}

// askTwice is a tool that needs three rounds.
func askTwice(x *harness.Exchange) {
	state := "first"
	switch {
	case strings.Contains(x.Body, `"requestState":"second"`):
		x.Result(harness.TextResult("finished"))
		return
	case strings.Contains(x.Body, `"requestState":"first"`):
		state = "second"
	}
	x.Result(`{"resultType":"input_required","requestState":"` + state + `",` +
		`"inputRequests":{"why":{"method":"elicitation/create","params":{"message":"Why?"}}}}`)
}

func TestTheRoundsOfOneCallCountOnce(t *testing.T) {
	t.Parallel()
	a, b := harness.TwoReplicas(t, "sign_in off", "ceiling delete", "confirm delete", "rate_limit 1 1h")
	for tool, next := range map[string]harness.Deployment{"read_item": a, "write_item": b, "delete_item": b} {
		a.Upstream.Handle(tool, askTwice)
		round := harness.CallWithElicitation(t, a.As(tool), tool, `{}`, "")
		if tool == "delete_item" {
			round = harness.CallWithElicitation(t, a.As(tool), tool, `{}`, harness.Answering(t, round, "accept"))
		}
		second := harness.Answering(t, round, "accept")
		harness.CallWithElicitation(t, a.As(tool), tool, `{"other":1}`, second).WantToolError(t, "rate limit")
		harness.CallWithElicitation(t, a.As(tool), tool, `{}`, `,"requestState":"second"`).WantToolError(t, "rate limit")
		harness.CallWithElicitation(t, a.As(tool), tool, `{}`, `,"inputResponses":{}`).WantToolError(t, "rate limit")

		third := harness.Answering(t, harness.CallWithElicitation(t, next.As(tool), tool, `{}`, second), "accept")
		harness.CallWithElicitation(t, a.As(tool), tool, `{}`, third).WantResult(t, "finished")
		for _, replayed := range []string{"", second, third} {
			harness.CallWithElicitation(t, a.As(tool), tool, `{}`, replayed).WantToolError(t, "rate limit")
		}
		a.Upstream.WantRequests(t, tool, 3)
	}
}

func TestScriptsCountAgainstRateLimits(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn, "ceiling write", "confirm write", "rate_limit 3 1h")
	g.Upstream.Handle("write_item", askTwice)
	g.Call(t, "search", harness.CodeArguments(`1`)).WantResult(t)

	// The script and its call count once each, over the gate's question and the upstream's two.
	arguments := harness.CodeArguments(`codemode.write_item()`)
	reply := harness.CallWithElicitation(t, g.Client, "execute", arguments, "")
	for range 3 {
		reply = harness.CallWithElicitation(t, g.Client, "execute", arguments, harness.Answering(t, reply, "accept"))
	}
	harness.WantReturned(t, reply, "finished")

	for _, tool := range []string{"search", "execute"} {
		g.Call(t, tool, harness.CodeArguments(`1`)).WantToolError(t, "3 calls in 1h")
		g.Caddy.AwaitEntry(t, harness.AuditLogger, tool, "rate_limited")
	}
}
