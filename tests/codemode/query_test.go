package codemode

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func query(t testing.TB, c harness.Client, words string) *harness.Reply {
	t.Helper()
	return c.Call(t, "search", `{"query":`+strconv.Quote(words)+`}`)
}

// callsFound returns how to call each match of a query, the best first.
func callsFound(t testing.TB, c harness.Client, words string) (calls []string) {
	t.Helper()
	for _, match := range rawjson.Elements(rawjson.Get([]byte(query(t, c, words).WantResult(t).Text()), "matches")) {
		calls = append(calls, rawjson.Text(match, "call"))
	}
	return calls
}

func TestAQueryFindsOnlyWhatTheCallerMayUse(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, harness.CodeModeOn, "ceiling delete", "deny stage_item")
	reader := g.Caddy.Client(g.Caddy.Key(t, "reader", "read"))
	harness.BothEras(t, func(t *testing.T, version string) {
		all := callsFound(t, g.In(version), "deleting items")
		if !slices.Equal(all, []string{"codemode.delete_item(args)", "codemode.read_item(args)", "codemode.write_item(args)"}) {
			t.Errorf("found %v", all)
		}
		found := query(t, reader.In(version), "deleting items").WantResult(t, "read_item", `"inputSchema":{"type":"object"}`)
		harness.WantNoText(t, found.Text(), "delete_item", "write_item")
		query(t, reader.In(version), "the weather").WantResult(t, `"matches":[]`, "Try others")
	})
	g.Upstream.SetTools(harness.Tool("get_weather", "read"))
	g.At(g.URL + "?codemode=false").List(t)
	query(t, g.Client, "the weather").WantResult(t, "codemode.get_weather(args)")
}

func TestAQueryIsAReadInTheLimitsAndTheAuditLog(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn, "rate_limit 1 1h")
	query(t, g.Client, "items").WantResult(t, "read_item")
	harness.WantFields(t, g.Caddy.AwaitEntry(t, harness.AuditLogger, `"search"`),
		harness.Entry{"tool": "search", "decision": "allowed", "outcome": "ok"})
	harness.WantText(t, query(t, g.Client, "items").Text(), "limit")
}

func TestSearchTakesAQueryOrCode(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn)
	g.Call(t, "search", `{"query":"item","code":""}`).WantResult(t, "read_item")
	harness.WantReturned(t, g.Call(t, "search", `{"query":"item","code":"1 + 1"}`), "2")
	for _, arguments := range []string{`{}`, `{"query":" "}`, `{"query":["item"]}`} {
		g.Call(t, "search", arguments).WantToolError(t, "either query")
	}
	g.Call(t, "execute", `{"query":"item"}`).WantToolError(t, "takes one argument, code")
}

func TestEachMatchCanBeCalledAsItSays(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn, "rename old fresh")
	var tools []string
	names := []string{"plain", "get-env", "get_env", "tools", "then", "toString", `say "hi"`, "3d", "old"}
	for _, name := range names {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"description":"Odd.","annotations":{"readOnlyHint":true}}`, name))
	}
	g.Upstream.SetTools(tools...)
	for _, call := range callsFound(t, g.Client, "odd") {
		harness.Execute(t, g.Client, "const args = {}; return "+call).WantResult(t, "called")
	}
	for _, name := range names {
		g.Upstream.WantRequests(t, name, 1)
	}
}

func TestMatchesStayWithinTheSizeLimit(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn)
	var tools []string
	for i, size := range []int{50_000, 8000, 8000, 8000, 10, 10, 10, 10, 10, 10, 10, 10} {
		tools = append(tools, fmt.Sprintf(`{"name":"big_%d","description":%q,"inputSchema":{"title":"s%[1]d","description":%[3]q},`+
			`"annotations":{"readOnlyHint":true}}`, i, strings.Repeat("é ", 5000), strings.Repeat("x", size)))
	}
	g.Upstream.SetTools(tools...)
	text := query(t, g.Client, "big").WantResult(t, "big_0", `"s1"`, `"s4"`, "big_9").Text()
	harness.WantNoText(t, text, `"s0"`, `"s3"`, "big_10")
	if size := utf8.RuneCountInString(text); size > 24_000 || !json.Valid([]byte(text)) {
		t.Errorf("the result has %d characters, or is no JSON: %.200s", size, text)
	}
}

func TestAQueryGivesAnOperationInTheTermsOfRequest(t *testing.T) {
	t.Parallel()
	g := scriptedAPI(t, filesDocument, "ceiling write")
	query(t, g.Client, "list the files").WantResult(t,
		`{"matches":[{"call":"codemode.request({ method: \"GET\", path: \"/files\" })"`,
		`{"name":"page","in":"query","required":false,"schema":{"type":"integer"}}`,
		`{"name":"id","in":"path","required":true`,
		`"contentTypes":["application/octet-stream"]`, `"$defs":{`)
	query(t, g.Client, "wipe admin").WantResult(t, `"matches":[]`)
}

func TestScriptsKnowARenamedToolByItsNewName(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, harness.CodeModeOn, "ceiling write", "rename read_item look-up",
		"rename write_item stage_item", "rename stage_item write_item")
	harness.WantText(t, g.List(t).Body, "look-up, write_item, stage_item")
	harness.WantReturned(t, harness.Execute(t, g.Client, `(await codemode.tools()).map(t => t.name).join()`),
		"look-up,write_item,stage_item")
	harness.WantReturned(t, harness.Execute(t, g.Client, `codemode.look_up()`), "called read_item")
	harness.WantReturned(t, harness.Execute(t, g.Client, `codemode.stage_item()`), "called write_item")
	harness.Execute(t, g.Client, `codemode.read_item()`).WantToolError(t, "Unknown tool")
	g.Upstream.WantRequests(t, "read_item", 1)
}

// TestQueriesFindGitHubsOperations measures the ranking. Tune it by the first half alone.
func TestQueriesFindGitHubsOperations(t *testing.T) {
	t.Parallel()
	var queries []struct {
		Query   string
		HeldOut bool
		Answers []string
	}
	testenv.Must(t, json.Unmarshal([]byte(harness.ProjectFile(t, "tests/codemode/testdata/github_queries.json")), &queries))
	c, _ := githubScripts(t)
	for _, half := range []struct {
		name       string
		heldOut    bool
		top1, top5 int
	}{{"tuning", false, 11, 16}, {"held out", true, 15, 17}} {
		t.Run(half.name, func(t *testing.T) {
			var top1, top5 int
			for _, q := range queries {
				if q.HeldOut != half.heldOut {
					continue
				}
				calls := callsFound(t, c, q.Query)
				place := slices.IndexFunc(calls, func(call string) bool {
					quoted := strings.Split(call, `"`)
					return slices.Contains(q.Answers, quoted[1]+" "+quoted[3])
				})
				if place == 0 {
					top1++
				} else if !q.HeldOut {
					t.Logf("%q: at %d, after %s", q.Query, place+1, calls[0])
				}
				if 0 <= place && place < 5 {
					top5++
				}
			}
			t.Logf("first: %d, among the first five: %d", top1, top5)
			if top1 < half.top1 || top5 < half.top5 {
				t.Errorf("want at least %d and %d", half.top1, half.top5)
			}
		})
	}
}

// BenchmarkQuery times queries over HTTP, among tools that repeat GitHub's names and descriptions.
func BenchmarkQuery(b *testing.B) {
	github, _ := githubScripts(b)
	operations := rawjson.Elements(rawjson.Get([]byte(github.At(github.URL+"?codemode=false").List(b).Body), "result", "tools"))
	for _, count := range []int{3000, 30_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			tools := make([]string, count)
			for i := range tools {
				op := operations[i%len(operations)]
				tools[i] = fmt.Sprintf(`{"name":"%s_%d","description":%s,"inputSchema":{"type":"object"}}`,
					rawjson.Text(op, "name"), i/len(operations), rawjson.Get(op, "description"))
			}
			up := harness.NewUpstream(b, tools...)
			c := harness.Start(b, harness.Gate(up.Addr, "sign_in off", harness.CodeModeOn, "ceiling delete")).Client("")
			c.List(b).WantResult(b)
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				query(b, c, "list the open pull requests of a repository").WantResult(b, "pull_request")
				times = append(times, time.Since(began))
			}
			b.ReportMetric(times[0].Seconds()*1000, "first-ms")
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}
