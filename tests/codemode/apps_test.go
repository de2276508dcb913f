package codemode

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestScriptsCannotUseAnAppsOwnTools(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn)
	tool := func(name, meta string) string {
		return `{"name":"` + name + `","inputSchema":{},"annotations":{"readOnlyHint":true},"_meta":{` + meta + `}}`
	}
	g.Upstream.SetTools(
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
		g.Upstream.Forget()
		client := g.In(version)
		harness.WantText(t, client.List(t).Body, "Tools: plain, both.")
		names := harness.CodeArguments(`(await codemode.tools()).map(t => t.name)`)
		harness.WantReturned(t, client.Call(t, "search", names), `["plain","both"]`)
		for _, name := range []string{"buy-now", "empty", "malformed", "widget", "twin"} {
			harness.Execute(t, client, `codemode["`+name+`"]()`).WantToolError(t, "Only a person", "othing was sent")
		}
		harness.Execute(t, client, `codemode.buy_now()`).WantToolError(t, "Unknown tool")
		g.Upstream.WantRequests(t, "tools/call", 0)
		harness.WantReturned(t, harness.Execute(t, client, `codemode.both()`), "called both")

		// An app's own call is no script's.
		client.URL += "?codemode=false"
		harness.WantText(t, client.List(t).Body, "buy-now")
		client.Call(t, "buy-now", `{}`).WantResult(t)
	})
	g.Caddy.AwaitEntry(t, harness.AuditLogger, "buy-now", "app_only")
}
