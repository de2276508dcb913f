package gate

import (
	"net/http"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestRenameAndDescribeBehindReverseProxy(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.DescribedTool("get.item", "Old."), harness.DescribedTool("env", ""))
	c := harness.Start(t, harness.Gate(up.Addr, "sign_in off", "lock tools.lock.json",
		"rename get.item fetch", `describe get.item "New."`, "rename env settings", "deny settings"))
	c.MCP(t, "lock")
	harness.AwaitListed(t, c.Client(""), "fetch")

	for _, version := range []string{harness.Sessions, harness.Stateless} {
		client := c.Client("").In(version)
		list := client.List(t).WantTools(t, "fetch")
		harness.WantText(t, list.Body, `"New."`)
		harness.WantNoText(t, list.Body, "Old.")

		up.Forget()
		client.Call(t, "fetch", `{}`).WantResult(t, "called get.item")
		client.Call(t, "get.item", `{}`).WantError(t, http.StatusOK, wire.CodeInvalidParams, "Unknown tool")
		client.Call(t, "settings", `{}`).WantToolError(t, "deny rule")
		header := up.WantRequests(t, "tools/call", 1)[0].HTTP.Header.Get("Mcp-Name")
		if version == harness.Stateless && header != "get.item" {
			t.Errorf("Mcp-Name is %q", header)
		}
	}

	// The lock has the server's own description, though clients never see it.
	up.SetTools(harness.DescribedTool("get.item", "Changed."))
	c.Client("").List(t).WantTools(t)
}

func TestToolsThatWantOneNameAreBothWithheld(t *testing.T) {
	t.Parallel()
	tool := func(name string) string { return harness.Tool(name, "read") }
	up := harness.NewUpstream(t)
	up.Handle("tools/list", func(x *harness.Exchange) {
		if x.Params.Cursor == "" {
			x.Result(`{"tools":[` + tool("a") + "," + tool("b") + "," + tool("c") + "," + tool("one") + `],"nextCursor":"2"}`)
			return
		}
		x.Result(`{"tools":[` + tool("d") + "," + tool("two") + `]}`)
	})
	c := harness.Start(t, harness.Gate(up.Addr, "sign_in off", "rename a b", "rename c d"))
	for _, version := range []string{harness.Sessions, harness.Stateless} {
		client := c.Client("").In(version)
		client.List(t).WantTools(t, "one")
		client.Request(t, "tools/list", `{"cursor":"2"}`).WantTools(t, "two")
		client.Call(t, "b", `{}`).WantToolError(t, `would both be listed as "b"`)
		client.Call(t, "d", `{}`).WantToolError(t, `would both be listed as "d"`)
	}
	up.WantRequests(t, "tools/call", 0)
	up.WantRequests(t, "tools/list", 8) // each page once for the client, and once for the gate, in each era
	harness.WantText(t, c.MCP(t, "tools"), "2 shown", "a and b would both", "c and d would both")
}
