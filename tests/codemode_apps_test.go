package tests

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestScriptsCannotUseAnAppsOwnTools(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn)
	tool := func(name, meta string) string {
		return `{"name":"` + name + `","inputSchema":{},"annotations":{"readOnlyHint":true},"_meta":{` + meta + `}}`
	}
	g.up.SetTools(
		tool("plain", `"ui":{"resourceUri":"ui://shop"}`),
		tool("both", `"ui":{"visibility":["app","model"]}`),
		tool("buy-now", `"ui":{"visibility":["app"]}`),
		tool("empty", `"ui":{"visibility":[]}`),
		tool("malformed", `"ui":{"visibility":"app"}`),
		tool("widget", `"openai/visibility":"private"`),
		tool("twin", ``),
		tool("twin", `"ui":{"visibility":["app"]}`),
	)
	harness.BothEras(t, func(t *testing.T, version string) {
		g.up.Forget()
		client := g.In(version)
		harness.WantText(t, client.List(t).Body, "Tools: plain, both.")
		names := codeArguments(`(await codemode.tools()).map(t => t.name)`)
		wantReturned(t, client.Call(t, "search", names), `["plain","both"]`)
		for _, name := range []string{"buy-now", "empty", "malformed", "widget", "twin"} {
			execute(t, client, `codemode["`+name+`"]()`).WantToolError(t, "Only a person", "othing was sent")
		}
		execute(t, client, `codemode.buy_now()`).WantToolError(t, "Unknown tool")
		g.up.WantRequests(t, "tools/call", 0)
		wantReturned(t, execute(t, client, `codemode.both()`), "called both")

		// An app's own call is no script's.
		client.URL += "?codemode=false"
		harness.WantText(t, client.List(t).Body, "buy-now")
		client.Call(t, "buy-now", `{}`).WantResult(t)
	})
	g.caddy.AwaitEntry(t, auditLogger, "buy-now", "app_only")
}
