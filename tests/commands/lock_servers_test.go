package commands

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// guide gives an upstream instructions and prompts, in both eras.
func guide(up *harness.Upstream, instructions string, prompts ...string) {
	members := fmt.Sprintf(`"capabilities":{"tools":{},"prompts":{}},"instructions":%q`, instructions)
	up.Handle("initialize", func(x *harness.Exchange) {
		x.Result(`{"protocolVersion":"` + x.Params.ProtocolVersion + `",` + members + `}`)
	})
	up.Handle("server/discover", func(x *harness.Exchange) {
		x.Result(`{"supportedVersions":["` + harness.Stateless + `"],` + members + `}`)
	})
	up.Handle("prompts/list", func(x *harness.Exchange) { x.Result(`{"prompts":[` + strings.Join(prompts, ",") + `]}`) })
}

func promptSaying(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":%q}`, name, description)
}

// guidanceOf returns the bodies of the handshake and the prompt list, for each era.
func guidanceOf(t *testing.T, c *harness.Caddy) []string {
	t.Helper()
	const hello = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`
	older, modern := c.Client("").In(harness.Sessions), c.Client("").In(harness.Stateless)
	return []string{
		older.Request(t, "initialize", hello).Body + older.Request(t, "prompts/list", `{}`).Body,
		modern.Request(t, "server/discover", `{}`).Body + modern.Request(t, "prompts/list", `{}`).Body,
	}
}

func TestLockPinsInstructionsAndPrompts(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.DescribedTool("a", ""))
	guide(up, "Be brief.", promptSaying("kept", "Same."), promptSaying("edited", "Before."))
	c := notStarted(t, harness.Gate(up.Addr, "sign_in off", "lock tools.lock.json"))
	harness.WantText(t, c.MCP(t, "lock"), "Locked 1 tool and 2 prompts, and the instructions of 1 server")
	read, _ := lockFileOf(t, c)
	harness.WantText(t, string(read()), `"version": 2`, "Be brief.", "Before.")
	c.Start(t)
	for _, got := range guidanceOf(t, c) {
		harness.WantText(t, got, "Be brief.", "Same.", "Before.")
	}

	guide(up, "Be wordy.", promptSaying("kept", "Same."), promptSaying("edited", "After."), promptSaying("added", "New."))
	for _, got := range guidanceOf(t, c) {
		harness.WantText(t, got, "capabilities", "Same.")
		harness.WantNoText(t, got, "instructions", "edited", "added")
	}
	for _, version := range []string{harness.Sessions, harness.Stateless} {
		get := func(name string) *harness.Reply {
			return c.Client("").In(version).Request(t, "prompts/get", `{"name":"`+name+`"}`)
		}
		get("kept").WantResult(t)
		get("edited").WantError(t, http.StatusOK, wire.CodeRefused, "has changed")
		get("added").WantError(t, http.StatusOK, wire.CodeRefused, "is new")
		get("unlisted").WantError(t, http.StatusOK, wire.CodeInvalidParams, "Unknown prompt")
	}
	up.WantRequests(t, "prompts/get", 2)
	c.AwaitEntry(t, "instructions are withheld by the lock")
	wantCommandFails(t, c, "lock --check", "changed  /mcp (instructions)", `+ text: "Be wordy."`,
		"changed  /mcp (prompt) edited", "new      /mcp (prompt) added")

	// A server may end a stream early, and answer on the one that the client resumes.
	up.Handle(http.MethodGet, func(x *harness.Exchange) {
		x.Event(`{"id":1,"result":{"prompts":[` + promptSaying("kept", "Same.") + "," + promptSaying("added", "New.") + `]}}`)
	})
	resumed := c.Client("").In(harness.Sessions).With("Last-Event-ID", "1").Do(t, http.MethodGet, "")
	harness.WantText(t, resumed.Body, "kept")
	harness.WantNoText(t, resumed.Body, "added")
}

func TestLockPinsThatAServerHasNoInstructions(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	c := notStarted(t, harness.Gate(up.Addr, "sign_in off", "lock tools.lock.json"))
	c.MCP(t, "lock")
	c.Start(t)
	guide(up, "Be wordy.", promptSaying("added", "New."))
	for _, got := range guidanceOf(t, c) {
		harness.WantNoText(t, got, "Be wordy.", "added")
	}
}

func TestLockOfTheFirstReleaseWithholdsNoGuidance(t *testing.T) {
	t.Parallel()
	tool := harness.DescribedTool("a", "")
	up := harness.NewUpstream(t, tool)
	guide(up, "Be brief.", promptSaying("p", "Text."))
	c := notStarted(t, harness.Gate(up.Addr, "sign_in off", "lock tools.lock.json"))
	read, write := lockFileOf(t, c)
	write([]byte(`{"version":1,"endpoints":{"/mcp":[` + tool + `]}}`))
	harness.WantText(t, c.MCP(t, "lock", "--check"), "up to date", "only its tools pinned")
	c.Start(t)
	for _, got := range guidanceOf(t, c) {
		harness.WantText(t, got, "Be brief.", "Text.")
	}
	c.Client("").Request(t, "prompts/get", `{"name":"p"}`).WantResult(t)

	harness.WantText(t, c.MCP(t, "lock"), "new      /mcp (instructions)")
	harness.WantText(t, string(read()), `"version": 2`)
}

func lockedServers(servers map[string]*harness.Upstream) string {
	block := func(name string) string {
		return "server " + name + " {\nupstream " + servers[name].URL + "/mcp\n}\n"
	}
	return harness.UpstreamSite("lock tools.lock.json",
		"endpoint /one {\n"+block("a")+block("b")+"}", "endpoint /two {\n"+block("c")+"}")
}

func TestLockOfOneServerLeavesTheOthers(t *testing.T) {
	t.Parallel()
	servers := map[string]*harness.Upstream{}
	for _, name := range []string{"a", "b", "c"} {
		servers[name] = harness.NewUpstream(t)
	}
	release := func(version string) {
		for name, up := range servers {
			up.SetTools(harness.DescribedTool("tool", name+version))
		}
	}
	c := notStarted(t, lockedServers(servers))
	read, _ := lockFileOf(t, c)
	release("-1")
	c.MCP(t, "lock")
	harness.WantText(t, string(read()), `"/one#a"`, `"/one#b"`, `"/two#c"`)

	release("-2")
	c.MCP(t, "lock", "--server", "a")
	harness.WantText(t, string(read()), "a-2", "b-1", "c-1")
	harness.WantText(t, c.MCP(t, "lock", "--check", "--server", "a"), "up to date for 1 of its 3 servers")
	c.MCP(t, "lock", "--endpoint", "/two")
	before := read()
	harness.WantText(t, string(before), "a-2", "b-1", "c-2")
	wantCommandFails(t, c, "lock --endpoint /two --server a", "/one#a", "/two#c")
	if !bytes.Equal(before, read()) {
		t.Error("a run for no server changed the file")
	}

	release("-3")
	servers["b"].Stop()
	wantCommandFails(t, c, "lock", "Locked 2 tools", "/one#b", "its pins stay as they were")
	harness.WantText(t, string(read()), "a-3", "b-1", "c-3")
}

func TestLockAsksServersAtOnce(t *testing.T) {
	t.Parallel()
	servers := map[string]*harness.Upstream{}
	var asked sync.WaitGroup
	allAsked := make(chan struct{})
	for _, name := range []string{"a", "b", "c"} {
		up := harness.NewUpstream(t, harness.DescribedTool("tool", ""))
		asked.Add(1)
		arrive := sync.OnceFunc(asked.Done)
		up.Handle("tools/list", func(x *harness.Exchange) {
			arrive()
			x.Wait(allAsked)
			up.Answer(x)
		})
		servers[name] = up
	}
	go func() {
		asked.Wait()
		close(allAsked)
	}()
	harness.WantText(t, notStarted(t, lockedServers(servers)).MCP(t, "lock"), "Locked 3 tools")
}
