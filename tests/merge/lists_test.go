package merge

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestAllPagesAreMerged(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		for method, member := range map[string]string{"tools/list": "tools", "prompts/list": "prompts"} {
			p.b.Handle(method, func(x *harness.Exchange) {
				next := map[string]string{"": `,"nextCursor":"2"`, "2": `,"nextCursor":"3"`}[x.Params.Cursor]
				x.Result(`{"` + member + `":[` + harness.Tool("page"+x.Params.Cursor, "read") + `]` + next + `}`)
			})
		}
		ana := p.join(t, "ana", version)
		harness.AwaitListed(t, ana.Client, "a_one", "b_page", "b_page2", "b_page3")
		ana.Call(t, "b_page3", `{}`).WantResult(t, "called page3")
		harness.WantText(t, ana.Request(t, "prompts/list", `{}`).Body, `"b_page"`, `"b_page2"`, `"b_page3"`)
	})
}

func TestOddNamesAreListedSafelyAndCalledAsTheyAre(t *testing.T) {
	t.Parallel()
	names := []string{"get-catalog-entity", "a_b", "Mowers Status", "x.y", strings.Repeat("n", 70), strings.Repeat("n", 71), "查找", "删除"}
	inBothEras(t, func(t *testing.T, p pair, version string) {
		p.a.SetTools()
		var tools []string
		for _, name := range names {
			tools = append(tools, harness.Tool(name, "read"))
		}
		p.b.SetTools(tools...)
		ana := p.join(t, "ana", version)
		testenv.Eventually(t, "every tool", func() bool { return len(ana.List(t).Result.Tools) == len(names) })
		for i, tool := range ana.List(t).Result.Tools {
			if !regexp.MustCompile(`^b_[A-Za-z0-9_-]{1,62}$`).MatchString(tool.Name) {
				t.Errorf("%s is listed as %s", names[i], tool.Name)
			}
			ana.Call(t, tool.Name, `{"keep":"b_"}`).WantResult(t, "called "+names[i])
			arrived := p.b.WantRequests(t, names[i], 1)[0]
			harness.WantText(t, arrived.Body, `"arguments":{"keep":"b_"}`)
			header := arrived.HTTP.Header.Get("Mcp-Name")
			if version == harness.Stateless && header != names[i] && !strings.HasPrefix(header, "=?base64?") {
				t.Errorf("%s has Mcp-Name %s", names[i], header)
			}
		}
		ana.Call(t, "a_b", `{}`).WantError(t, http.StatusOK, -32602, "Unknown tool")
		ana.Call(t, "x.y", `{}`).WantError(t, http.StatusOK, -32602, "Unknown tool")
	})
}

func TestEqualNamesOfTwoServersCanAllBeUsed(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		servers := map[string]*harness.Upstream{"a": p.a, "b": p.b}
		for name, up := range servers {
			up.SetTools(harness.Tool("search", "read"))
			up.Handle("search", answerWith(harness.TextResult("from "+name)))
			up.Handle("prompts/list", answerWith(`{"prompts":[{"name":"documentation"}]}`))
			up.Handle("documentation", answerWith(`{"description":"of `+name+`","messages":[]}`))
		}
		ana := p.join(t, "ana", version)
		for name, up := range servers {
			ana.Call(t, name+"_search", `{}`).WantResult(t, "from "+name)
			harness.WantText(t, ana.Request(t, "prompts/get", `{"name":"`+name+`_documentation"}`).Body, "of "+name)
			ref := `{"ref":{"type":"ref/prompt","name":"` + name + `_documentation"},"argument":{"name":"a","value":""}}`
			ana.Request(t, "completion/complete", ref).WantResult(t)
			harness.WantText(t, up.WantRequests(t, "completion/complete", 1)[0].Body, `"name":"documentation"`)
		}
	})
}

func TestANameThatTwoServersWantIsWithheld(t *testing.T) {
	t.Parallel()
	a, b, c := mockServer(t, "search", "b_c", "own"), mockServer(t, "search", "x.y"), mockServer(t, "c")
	caddy := harness.Start(t, harness.UpstreamSite(
		urlServer("a", a, "prefix off"), urlServer("app", b, "prefix off"), urlServer("b", c)))
	harness.BothEras(t, func(t *testing.T, version string) {
		ana := harness.JoinAs(t, caddy, "ana", version, "{}")
		ana.Call(t, "search", `{}`).WantToolError(t, "a and app", "prefix")
		harness.AwaitListed(t, ana.Client, "own", "x.y")
		ana.Call(t, "b_c", `{}`).WantToolError(t, "a and b")
		ana.At(ana.URL+"?servers=a").List(t).WantTools(t, "own")
		// An MCP App calls its server's tool by the bare name.
		ana.Call(t, "x.y", `{}`).WantResult(t, "called x.y")
	})
	for _, up := range []*harness.Upstream{a, b, c} {
		for _, name := range []string{"search", "b_c", "c"} {
			up.WantRequests(t, name, 0)
		}
	}
	caddy.AwaitEntry(t, `"decision":"name_conflict"`, "b_c")
}

func TestAServerWithNoPrefixDelaysNoOthersCall(t *testing.T) {
	t.Parallel()
	a, stuck := mockServer(t, "one"), mockServer(t)
	stuck.Handle("tools/list", func(x *harness.Exchange) { x.Wait(nil) })
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a), urlServer("stuck", stuck, "prefix off")))
	caddy.Client("").Call(t, "a_one", `{}`).WantResult(t)
	stuck.WantRequests(t, "", 0)
}

func TestTheFirstClientGetsEachServersCapabilitiesAndInstructions(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		describeAs(p.a, `"capabilities":{"tools":{},"logging":{}},"instructions":"`+strings.Repeat("é", 5000)+`"`)
		describeAs(p.b, `"capabilities":{"prompts":{}},"instructions":"Ask before you mow."`)
		body := []byte(handshakeOf(t, p.Client("ana").In(version)))
		instructions := rawjson.Text(body, "result", "instructions")
		harness.WantText(t, instructions, "## a\néé", "## b\nAsk before you mow.")
		if length := utf8.RuneCountInString(instructions); length != 2048 {
			t.Errorf("the instructions have %d characters", length)
		}
		capabilities := string(rawjson.Get(body, "result", "capabilities"))
		harness.WantText(t, capabilities, `"prompts"`, `"logging"`, `"tools"`)
		harness.WantNoText(t, capabilities, "resources")
	})
}

func TestAURLNarrowsTheServers(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "one"), mockServer(t, "two")
	caddy := harness.Start(t, "{$URL} {\nmcp {$URL} {\n"+plainServer("a", a)+"\n"+plainServer("b", b)+"\n}\n}")
	all := caddy.Client(caddy.Key(t, "ana", "read"))
	onlyB := all.At(all.URL + "?servers=b")
	harness.AwaitListed(t, onlyB, "b_two")
	onlyB.Call(t, "a_one", `{}`).WantError(t, http.StatusOK, -32602, "Unknown tool")
	a.WantRequests(t, "", 0)
	harness.AwaitListed(t, all.At(all.URL+"?servers=b,a"), "a_one", "b_two")
	all.At(all.URL+"?servers=c").List(t).WantError(t, http.StatusBadRequest, 0, `"c"`, "a, b")
}

func TestAMergedListLastsAsLongAsItsShortestPart(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "one"), mockServer(t, "two")
	b.Handle("tools/list", answerWith(`{"tools":`+b.Tools()+`,"ttlMs":60000,"cacheScope":"public"}`))
	client := harness.Start(t, harness.UpstreamSite(urlServer("a", a), urlServer("b", b))).Client("")
	harness.AwaitListed(t, client, "a_one", "b_two")
	if result := client.List(t).Result; *result.TTLMs > 60000 || *result.TTLMs == 0 || result.CacheScope != "private" {
		t.Errorf("got %d ms and %s", *result.TTLMs, result.CacheScope)
	}
	b.WantRequests(t, "tools/list", 1)
}

func TestEachServerKeepsItsOwnPolicy(t *testing.T) {
	t.Parallel()
	a, b := harness.NewUpstream(t), harness.NewUpstream(t)
	b.Handle("prompts/list", answerWith(`{"prompts":[{"name":"secret"}]}`))
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a, "ceiling stage"), urlServer("b", b, "deny *")))
	harness.BothEras(t, func(t *testing.T, version string) {
		ana := harness.JoinAs(t, caddy, "ana", version, "{}")
		harness.AwaitListed(t, ana.Client, "a_read_item", "a_stage_item")
		ana.Call(t, "a_write_item", `{}`).WantToolError(t, "ceiling")
		ana.Call(t, "b_read_item", `{}`).WantToolError(t, "Refused")
		harness.WantNoText(t, ana.Request(t, "prompts/list", `{}`).Body, "secret")
	})
	a.WantRequests(t, "tools/call", 0)
	b.WantRequests(t, "tools/call", 0)
}

func TestFiftyServersAreListedAndCalled(t *testing.T) {
	t.Parallel()
	up := mockServer(t, "one")
	var servers, want []string
	for i := range 50 {
		name := fmt.Sprintf("s%02d", i)
		servers = append(servers, urlServer(name, up))
		want = append(want, name+"_one")
	}
	caddy := harness.Start(t, harness.UpstreamSite(servers...))
	harness.BothEras(t, func(t *testing.T, version string) {
		ana := harness.JoinAs(t, caddy, "ana", version, "{}")
		harness.AwaitListed(t, ana.Client, want...)
		ana.Call(t, "s49_one", `{}`).WantResult(t)
	})
}

func TestAMappedCredentialStaysOutOfMergedAndLastLists(t *testing.T) {
	t.Parallel()
	up := mockServer(t)
	up.Handle("tools/list", func(x *harness.Exchange) {
		x.Result(`{"tools":[` + harness.DescribedTool("one", "Uses "+x.HTTP.Header.Get("X-Api-Key")) + `]}`)
	})
	server := namedServer("a", "upstream "+up.URL+"/mcp {\nheader X-Api-Key {own}\n}")
	mapping := "map {http.auth.user.id} {own} {\nkey:ana anas-own-s3cret\n}"
	caddy := harness.Start(t, "{$URL} {\n"+mapping+"\nmcp {$URL} {\n"+server+"\n}\n}")
	ana := caddy.Client(caddy.Key(t, "ana", "read"))
	harness.AwaitListed(t, ana, "a_one")
	harness.WantText(t, ana.List(t).Body, "Uses [redacted]")
	up.Stop()
	caddy.Restart(t)
	harness.AwaitListed(t, ana, "a_one")
	harness.WantText(t, ana.List(t).Body, "Uses [redacted]")
}

func TestALockWithholdsChangedGuidanceFromAMergedEndpoint(t *testing.T) {
	t.Parallel()
	up := mockServer(t, "one")
	says := func(text string) {
		describeAs(up, `"capabilities":{"tools":{},"prompts":{}},"instructions":"`+text+`"`)
		up.Handle("prompts/list", answerWith(`{"prompts":[{"name":"help","description":"`+text+`"}]}`))
	}
	says("the first words")
	caddy := harness.Start(t, harness.UpstreamSite("lock tools.lock.json", urlServer("a", up)))
	caddy.MCP(t, "lock")
	client := caddy.Client("")
	guidance := func() string { return handshakeOf(t, client) + client.Request(t, "prompts/list", `{}`).Body }
	harness.AwaitListed(t, client, "a_one")
	testenv.Eventually(t, "the pinned guidance", func() bool { return strings.Count(guidance(), "the first words") == 2 })

	// Last lists do not pass the gate, and must follow the lock all the same.
	says("other words")
	caddy.MCP(t, "lock")
	up.Stop()
	testenv.Eventually(t, "the old guidance to go", func() bool { return !strings.Contains(guidance(), "the first words") })

	up.Start(t)
	says("unpinned words")
	harness.WantNoText(t, guidance(), "words")
	client.Request(t, "prompts/get", `{"name":"a_help"}`)
	up.WantRequests(t, "prompts/get", 0)
}

func TestOneServersMalformedItemsSpoilNoList(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		p.b.SetTools(`{"name":"bare","annotations":{"readOnlyHint":true}}`,
			`{"name":"untyped","annotations":{"readOnlyHint":true},"inputSchema":{"required":["q"]}}`)
		p.b.Handle("prompts/list", answerWith(`{"prompts":[7,null,{"name":"p"}]}`))
		p.b.Handle("resources/list", answerWith(`{"resources":[7,{"name":"no uri"},{"uri":"memo://1"}]}`))
		ana := p.join(t, "ana", version)
		items := func(method, member string) []byte {
			return rawjson.Get([]byte(ana.Request(t, method, `{}`).Body), "result", member)
		}

		tools := rawjson.Elements(items("tools/list", "tools"))
		if len(tools) != 3 {
			t.Fatalf("want all three tools, got %s", tools)
		}
		for _, tool := range tools {
			harness.WantText(t, string(rawjson.Get(tool, "inputSchema")), `"type":"object"`)
		}
		harness.WantText(t, string(tools[2]), `"required":["q"]`)
		harness.WantText(t, string(items("prompts/list", "prompts")), `[{"name":"b_p"}]`)
		harness.WantText(t, string(items("resources/list", "resources")), `[{"uri":"memo://1","name":"memo://1"}]`)
	})
}

func TestAServerWithNoPrefixGetsNoCallOfAnothersTool(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "own", "b_two"), mockServer(t, "two")
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a, "prefix off"), urlServer("b", b),
		urlServer("c", mockServer(t, "three"), "prefix off")))
	ana := caddy.Client("")
	ana.Call(t, "own", `{}`).WantResult(t) // only a and c have listed their tools now
	ana.Call(t, "b_two", `{}`).WantToolError(t, "a and b")
	a.WantRequests(t, "b_two", 0)
}
