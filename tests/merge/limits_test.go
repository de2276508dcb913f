package merge

import (
	"regexp"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestAServersRateLimitAndTheEndpointsBothApply(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"read_item", "write_item"} { // counted in memory, and in the store
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			up := harness.NewUpstream(t)
			site := func(endpointLimit string) string {
				return harness.UpstreamSite("ceiling write", endpointLimit,
					urlServer("a", up, "rate_limit 1 1h"), urlServer("b", up), urlServer("c", up, "rate_limit 1 1h"))
			}
			c := harness.Start(t, site("rate_limit 3 2h"))
			call := func(server string) *harness.Reply { return c.Client("").Call(t, server+"_"+tool, `{}`) }

			call("a").WantResult(t)
			call("a").WantToolError(t, "limit of 1 calls")
			call("b").WantResult(t)
			call("b").WantResult(t) // a's refusal has spent nothing of the endpoint's
			call("c").WantToolError(t, "limit of 3 calls")
			call("a").WantToolError(t, "limit of 3 calls") // the longer wait

			c.Reload(t, site("rate_limit 9 2h"))
			call("c").WantResult(t) // the endpoint's refusal has spent nothing of c's
			call("a").WantToolError(t, "limit of 1 calls")
			up.WantRequests(t, tool, 4)
		})
	}
}

func TestARoundThatOneServerInvitesIsNotFreeAtAnother(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "ask"), mockServer(t, "ask")
	a.Handle("ask", answerWith(`{"resultType":"input_required","requestState":"s"}`))
	c := harness.Start(t, harness.UpstreamSite("rate_limit 1 1h", urlServer("a", a), urlServer("b", b)))
	client := c.Client("").In(harness.Stateless)

	state := regexp.MustCompile(`"requestState":"[^"]*"`).FindString(client.Call(t, "a_ask", `{}`).Body)
	client.Request(t, "tools/call", `{"name":"b_ask","arguments":{},`+state+`}`)
	b.WantRequests(t, "ask", 0)
	client.Request(t, "tools/call", `{"name":"a_ask","arguments":{},`+state+`}`)
	a.WantRequests(t, "ask", 2)
}

func TestAnApprovalIsForOneServer(t *testing.T) {
	t.Parallel()
	a, b := harness.NewUpstream(t), harness.NewUpstream(t)
	c := harness.Start(t, harness.Gate(harness.Nowhere, harness.OwnerLine, "ceiling delete", "confirm delete",
		plainServer("a", a), plainServer("b", b)))
	client := c.Client(c.SignIn(t, harness.Passphrase, "delete").AccessToken).In(harness.Stateless)
	const arguments = `{"id":1}`

	round := harness.CallWithElicitation(t, client, "a_delete_item", arguments, "")
	harness.WantText(t, round.Body, "Server: a at "+c.URL+"/mcp")
	yes := harness.Answering(t, round, "accept")
	harness.CallWithElicitation(t, client, "b_delete_item", arguments, yes).WantToolError(t, "approval is not for")
	harness.CallWithElicitation(t, client, "a_delete_item", arguments, yes).WantResult(t, "called delete_item")

	refusal := client.Call(t, "a_delete_item", arguments).WantToolError(t)
	link := regexp.MustCompile(`http\S+/approve\?call=[\w.-]*\w`).FindString(refusal.Text())
	harness.WantText(t, signedInBrowser(t, c).Get(t, link).Body, "<dd>a at "+c.URL+"/mcp</dd>")
	harness.Decide(t, link, "approve")
	client.Call(t, "b_delete_item", arguments).WantToolError(t, "/approve")
	client.Call(t, "a_delete_item", arguments).WantResult(t, "called delete_item")
	b.WantRequests(t, "delete_item", 0)
}
