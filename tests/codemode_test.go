package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const codeModeOn = "code_mode on"

func codeArguments(code string) string { return `{"code":` + string(rawjson.Quote(code)) + `}` }

func execute(t testing.TB, c harness.Client, code string) *harness.Reply {
	t.Helper()
	return c.Call(t, "execute", codeArguments(code))
}

// wantReturned checks the text of what a script returned.
func wantReturned(t testing.TB, r *harness.Reply, want string) {
	t.Helper()
	if got := r.WantResult(t).Result.Content[0].Text; got != want {
		t.Errorf("the script returned\n%s\nwant\n%s", got, want)
	}
}

func TestCodeModeListsTwoToolsWithTheCallersHints(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, codeModeOn, "ceiling delete", "deny stage_item")
	for level, c := range map[string]struct{ hints, tools string }{
		"read": {"true false", "read_item"}, "stage": {"true false", "read_item"},
		"write": {"false false", "read_item,write_item"}, "delete": {"false true", "read_item,write_item,delete_item"},
	} {
		client := g.caddy.Client(g.caddy.Key(t, level, level))
		harness.BothEras(t, func(t *testing.T, version string) {
			list := client.In(version).List(t).WantTools(t, "search", "execute")
			if hints := list.Result.Tools[1].Annotations; fmt.Sprintf("%s %s", hints.ReadOnlyHint, hints.DestructiveHint) != c.hints {
				t.Errorf("at %s: %v", level, list)
			}
			if version == harness.Stateless && (list.Result.CacheScope != "private" || list.Result.ResultType != "complete") {
				t.Errorf("no cache hints: %v", list)
			}
			harness.WantText(t, list.Body, "Tools: "+strings.ReplaceAll(c.tools, ",", ", ")+".")
			wantReturned(t, client.In(version).Call(t, "search", codeArguments(`(await codemode.tools()).map(t => t.name).join()`)), c.tools)
			client.In(version).At(g.URL+"?codemode=false").List(t).WantTools(t, strings.Split(c.tools, ",")...)
		})
	}
	g.Call(t, "read_item", `{}`).WantError(t, 200, -32602, "?codemode=false")
	g.Call(t, "execute", `{"script":"1"}`).WantToolError(t, "one argument, code")
	g.Call(t, "search", codeArguments(`codemode.read_item()`)).WantToolError(t, "use execute")
	g.up.WantRequests(t, "read_item", 0)
}

func TestCodeModeIsTheOperatorsToTurnOn(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn, "endpoint /mcp {\ncode_mode OFF\n}", "endpoint /none {\nceiling none\n}")
	g.At(g.URL+"?codemode=true").List(t).WantTools(t, "read_item")
	execute(t, g.At(g.URL+"?codemode=true"), "1").WantError(t, 200, -32602)
	none := g.At(g.caddy.URL + "/none")
	none.List(t).WantTools(t, "search", "execute")
	execute(t, none, "codemode.read_item()").WantToolError(t, "Refused", "ceiling")

	g.caddy.Configure(t, harness.Gate(g.up.Addr, "code_mode yes"))
	_, err := g.caddy.Run("adapt", "--config", g.caddy.Caddyfile())
	harness.WantText(t, fmt.Sprint(err), "code_mode on|off", "Caddyfile:")
}

func TestScriptsGetPlainValuesFromTools(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn)
	const image = `{"content":[{"type":"image","data":"AA==","mimeType":"image/png"}]}`
	results := map[string]string{
		"structured": `{"content":[{"type":"text","text":"x"}],"structuredContent":{"id":9007199254740993}}`,
		"get-json":   harness.TextResult(`[1, 2]`), "tools": harness.TextResult(`plain {`), "image": image,
		"fails": `{"content":[{"type":"text","text":"no such thing"}],"structuredContent":{"a":1},"isError":true}`,
		"a-b":   image, "a.b": image,
	}
	var tools []string
	for name, result := range results {
		tools = append(tools, harness.Tool(name, "read"))
		g.up.Handle(name, func(x *harness.Exchange) { x.Result(result) })
	}
	g.up.SetTools(tools...)
	wantReturned(t, execute(t, g.Client, `async () => {
		const { id } = await codemode.structured();
		return [await codemode.get_json({ id }), await codemode["get-json"](), await codemode.tools_(), await codemode.image(), await codemode.fails().catch(e => e.message)];
	}`), `[[1,2],[1,2],"plain {",`+image+`,"no such thing"]`)
	harness.WantText(t, g.up.WantRequests(t, "get-json", 2)[0].Body, `"arguments":{"id":9007199254740993}`)
	wantReturned(t, execute(t, g.Client, `(await codemode.tools()).find(t => t.name === "image")`), harness.Tool("image", "read"))
	execute(t, g.Client, "codemode.a_b()").WantToolError(t, "several tools")
	execute(t, g.Client, "codemode.image(1)").WantToolError(t, "one object")
	execute(t, g.Client, "\ncodemode.absent()").WantToolError(t, "Unknown tool", "at line 2")
}

func TestAScriptsCallsTakeThePathOfDirectOnes(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, codeModeOn, "ceiling write", "max_body 1MiB", "rate_limit 2 1h write", "deny write_item when `args.env == \"prod\"`")
	var reads atomic.Int32
	g.up.Handle("read_item", func(x *harness.Exchange) {
		if reads.Add(1) == 1 {
			x.W.WriteHeader(http.StatusServiceUnavailable)
		} else {
			g.up.Answer(x)
		}
	})
	reply := execute(t, g.Client, `async () => {
		const said = [];
		for (const [tool, env] of [["read_item"], ["delete_item"], ["activate_item"], ["write_item", "prod"], ["write_item", "a"], ["write_item", "b"], ["write_item", "c"]])
			said.push(await codemode[tool]({ env }).catch(e => e.message));
		return said;
	}`).WantResult(t)
	var said []string
	must(t, json.Unmarshal([]byte(reply.Result.Content[0].Text), &said))
	for i, want := range []string{"called read_item", "ceiling", "activate", "prod", "called write_item", "called write_item", "rate limit"} {
		harness.WantText(t, said[i], want)
	}
	g.up.WantRequests(t, "tools/call", 4)
	wantFields(t, g.caddy.AwaitEntry(t, auditLogger, `"execute"`), harness.Entry{"who": "key:ana", "level": "write", "ceiling": "write", "outcome": "ok"})
	wantFields(t, g.caddy.AwaitEntry(t, auditLogger, "read_item"), harness.Entry{"who": "key:ana", "attempts": "2"})
	if lines := g.caddy.Entries(auditLogger); len(lines) != 8 {
		t.Errorf("want a line for the script and for each call: %v", lines)
	}
	execute(t, g.Client, `codemode.read_item({ text: "x".repeat(2 ** 20) })`).WantToolError(t, "max_body")
	harness.WantNoText(t, g.caddy.Log(), "said.push")
	harness.WantText(t, g.caddy.Metrics(t), `decision="rate_limited"`)
}

func TestAFailedScriptListsWhatItChanged(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn, "ceiling delete")
	g.up.Handle("delete_item", answerStatus(504))
	execute(t, g.Client, "await codemode.read_item(); throw 'no'").WantToolError(t, `threw "no"`, "had changed nothing")
	reply := execute(t, g.Client, "await codemode.read_item();\nawait codemode.write_item({ n: 1 });\nawait codemode.delete_item({ n: 2 })").
		WantToolError(t, "at line 3", "do not run the whole script again", "Done:\n- write_item({\"n\":1})", "check before you repeat them:\n- delete_item({\"n\":2})")
	harness.WantNoText(t, reply.Text(), "read_item")
	execute(t, g.Client, "await codemode.stage_item(); const a = []; for (;;) a.push(new Uint8Array(1e7))").WantToolError(t, "128 MiB", "Done:\n- stage_item")
	g.up.WantRequests(t, "write_item", 1)
	g.up.WantRequests(t, "delete_item", 1)
}

func TestCallsThatAreNotAwaitedAreMadeAndReported(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn, "ceiling write")
	reply := execute(t, g.Client, `[...Array(20).keys()].forEach(n => codemode.write_item({ n })); return "sent"`)
	wantReturned(t, reply, "sent")
	harness.WantText(t, reply.Text(), "not awaited", `write_item({"n":19})`)
	g.up.WantRequests(t, "write_item", 20)
	execute(t, g.Client, `codemode.delete_item(); await codemode.read_item(); return 1`).WantResult(t, "Not carried out:\n- delete_item")

	// When a script fails, the calls that have not begun never do.
	g.up.Forget()
	reply = execute(t, g.Client, `for (let n = 0; n < 20; n++) codemode.write_item({ n }); throw new Error("stop")`).WantToolError(t, "12 more calls")
	done, _, _ := strings.Cut(reply.Text(), "Not carried out")
	g.up.WantRequests(t, "write_item", strings.Count(done, "- write_item"))
}

func TestPromiseAllRunsCallsAtOnceWithinBounds(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn)
	var running, most atomic.Int32
	full := make(chan struct{})
	g.up.Handle("read_item", func(x *harness.Exchange) {
		if n := running.Add(1); n >= 8 && most.Swap(max(n, most.Load())) == 0 {
			time.AfterFunc(100*time.Millisecond, func() { close(full) }) // time for a ninth to come
		}
		x.Wait(full)
		running.Add(-1)
		g.up.Answer(x)
	})
	wantReturned(t, execute(t, g.Client, `(await Promise.all(Array.from({ length: 30 }, () => codemode.read_item()))).length`), "30")
	if most.Load() != 8 {
		t.Errorf("%d calls ran at once", most.Load())
	}
	g.up.Forget()
	execute(t, g.Client, `for (;;) await codemode.read_item()`).WantToolError(t, "at most 200 calls")
	g.up.WantRequests(t, "read_item", 200)
}

func TestAScriptIsChallengedOnlyBeforeItChangesAnything(t *testing.T) {
	t.Parallel()
	g := ownerGate(t, codeModeOn, "ceiling delete", "step_up")
	claude, codex := g.holding(connectAs(t, g.caddy, "Claude", "write")), g.holding(connectAs(t, g.caddy, "Codex", "write"))
	harness.BothEras(t, func(t *testing.T, version string) {
		const unchanged = `await codemode.read_item(); await codemode.delete_item().catch(() => {}); await codemode.write_item()`
		g.up.Forget()
		harness.WantText(t, execute(t, claude.In(version), unchanged).WantStatus(t, 403).Header.Get("WWW-Authenticate"), "insufficient_scope", "mcp:delete")
		harness.WantText(t, execute(t, codex.In(version), unchanged).WantToolError(t).Body, "mcp/www_authenticate")
		g.up.WantRequests(t, "write_item", 0)
		for _, c := range []harness.Client{claude.In(version), codex.In(version)} {
			reply := execute(t, c, `await codemode.write_item(); await codemode.delete_item()`).WantToolError(t, "script of its own", "Done:\n- write_item")
			harness.WantNoText(t, reply.Body, "insufficient_scope")
		}
		for range 20 {
			g.up.Forget()
			reply := execute(t, claude.In(version), `Promise.all([codemode.delete_item(), codemode.write_item()])`)
			if challenged, written := reply.Status == 403, len(g.up.Requests("write_item")) > 0; challenged == written {
				t.Fatalf("written: %v, and yet %v", written, reply)
			}
		}
	})
}

func TestALostSessionReachesTheClientOfAScript(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn, "ceiling write")
	c := g.In(harness.Sessions).Initialize(t)
	g.up.Handle("read_item", answerStatus(404))
	execute(t, c, `codemode.read_item()`).WantStatus(t, 404)
	execute(t, c, `await codemode.write_item(); await codemode.read_item()`).WantToolError(t, "404", "Done:")
}

func TestProgressOfAScriptsCallsOnlyRises(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn)
	g.up.Handle("read_item", func(x *harness.Exchange) {
		for n := 1; n <= 2; n++ {
			x.Event(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"total":2}}`,
				rawjson.Get([]byte(x.Body), "params", "_meta", "progressToken"), n))
		}
		x.Event(x.Response(harness.TextResult("ok")))
	})
	stream := g.In(harness.Sessions).Open(t, "tools/call",
		`{"name":"execute","_meta":{"progressToken":"mine"},"arguments":`+codeArguments(`await codemode.read_item(); codemode.read_item()`)+`}`)
	for n := 1; n <= 4; n++ {
		stream.WantEvent(t, `"progressToken":"mine"`, fmt.Sprintf(`"progress":%d`, n))
	}
	wantReturned(t, stream.Rest(t), "ok")
}

func TestCallsFlowWhileAScriptSpinsAndCancellingEndsIt(t *testing.T) {
	t.Parallel()
	g := openGate(t, codeModeOn)
	c := g.In(harness.Sessions)
	conn := g.dial(t, `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"execute","arguments":`+codeArguments(`await codemode.read_item(); for (;;);`)+`}}`)
	g.caddy.Process.Await(t, "the script to start", func() bool { return len(g.up.Requests("read_item")) > 0 })
	for range 20 {
		c.At(g.URL+"?codemode=false").Call(t, "read_item", `{}`).WantResult(t)
		wantReturned(t, execute(t, c, "1 + 1"), "2")
	}
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`
	g.as("another").In(harness.Sessions).Post(t, cancel)
	g.up.WantRequests(t, "notifications/cancelled", 1)
	c.Post(t, cancel).WantStatus(t, 202)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer resp.Body.Close()
	var m harness.Message
	must(t, json.NewDecoder(resp.Body).Decode(&m))
	harness.WantText(t, m.Result.Content[0].Text, "cancelled the script")
	g.caddy.AwaitEntry(t, auditLogger, `"execute"`, `"cancelled"`)
}
