package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func listFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "list.txt")
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return "{file." + path + "}"
}

func TestDenyReadsAListAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "ceiling read", "ceiling write for "+listFile(t, "\ufeffkey:ana\r\n"),
		"deny read_item for "+listFile(t, "\ufeffkey:ana\r\nkey:CI\r\n"))
	harness.WantReach(t, g.Client, g.Upstream, harness.Items, []string{"stage_item", "write_item"})
	ci := g.Caddy.Client(g.Caddy.Key(t, "ci", "read"))
	ci.Call(t, "read_item", `{}`).WantToolError(t, "cannot be told from", "another spelling")
	harness.WantReach(t, g.Caddy.Client(g.Caddy.Key(t, "bo", "read")), g.Upstream, harness.Items, harness.Items[:1])
}

func TestListThatCannotMatchStopsTheStart(t *testing.T) {
	t.Parallel()
	const provider = "sign_in github id secret\n"
	for lines, advice := range map[string]string{
		"deny x for {env.QUOTED}":                                          "quotes",
		"admin {env.QUOTED}":                                               "quotes",
		provider + "allow {env.QUOTED}":                                    "quotes",
		"ceiling read\nceiling write for {env.QUOTED}":                     "quotes",
		"deny x for " + listFile(t, "ana@example.com\u200b\n"):             "U+200B",
		"deny x for key:ci {env.NOT_SET}":                                  "{env.NOT_SET}` names nobody",
		"deny x for key:ci,{file./no/such/list}":                           "names nobody",
		"deny x for " + listFile(t, strings.Repeat("key:ana\n", 1<<17+10)): "1 MiB",
		"sign_in off\ndeny x for key:ci":                                   "would deny nobody",
	} {
		caddy := harness.New(t, `QUOTED="ana@example.com"`)
		caddy.Configure(t, harness.Gate("127.0.0.1:1", lines))
		_, err := caddy.Run("validate", "--config", caddy.Caddyfile())
		if err == nil {
			t.Fatalf("%s was accepted", lines)
		}
		harness.WantText(t, err.Error(), advice)
	}
}

func TestDenyUnderSignInOff(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Tool("by_id", "read"), harness.Tool("by_address", "read"))
	caddy := harness.Start(t, `{$URL} {
		map {header.X-User} {http.auth.user.id} {
			~(.+) ${1}
			default ""
		}
		mcp {$URL} {
			sign_in off
			deny by_id for sub:ana
			deny by_address for {env.BLOCKED}
		}
		reverse_proxy `+up.Addr+"\n}", "BLOCKED=ana@example.com")
	all := []string{"by_id", "by_address"}
	as := func(user string) harness.Client { return caddy.Client("").With("X-User", user) }

	harness.WantReach(t, as("bo@example.com"), up, all, all)
	harness.WantReach(t, as("Ana@Example.com"), up, all, all[:1])
	harness.WantReach(t, as("bo"), up, all, all[:1])
	harness.WantReach(t, as("ANA"), up, all, nil)
	harness.WantReach(t, caddy.Client("some-token"), up, all, nil)
	caddy.Client("").Call(t, "by_id", `{}`).WantToolError(t, "was not told yours")
}

func TestDenyStarCoversResourcesAndPrompts(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "deny * for key:ana", "write method:prompts/*", "ceiling read", "ceiling write for key:ana key:bo")
	other := g.Caddy.Client(g.Caddy.Key(t, "bo", "write"))
	const params = `{"name":"a","uri":"test://a"}`
	for _, method := range []string{"resources/list", "resources/read", "prompts/list", "prompts/get", "completion/complete"} {
		reply := g.In(harness.Sessions).Request(t, method, params)
		harness.WantText(t, reply.Body, "deny rule")
		g.Upstream.WantRequests(t, method, 0)
		other.In(harness.Sessions).Request(t, method, params).WantResult(t)
	}

	harness.WantText(t, g.Caddy.MCP(t, "tools"),
		"Resources (resources/read): yes. Open to anyone, except key:ana.",
		"Prompts (prompts/get): no, above the ceiling. Open to key:ana, key:bo, except key:ana.")
	harness.WantText(t, g.Caddy.MCP(t, "tools", "--as", "key:ana"), "Resources (resources/read): no, denied by a rule.")
	harness.WantText(t, g.Caddy.MCP(t, "tools", "--json"), `"name": "resources/read"`, `"who": "anyone, except key:ana"`)
}

func TestDenyHoldsWhenADocumentRenamesATool(t *testing.T) {
	t.Parallel()
	api := harness.NewAPI(t)
	document := harness.SaveDocument(t, filepath.Join(t.TempDir(), "api.json"), `{"openapi":"3.0.3","paths":{
		"/export":{"get":{"operationId":"export"}},"/v2/export":{"get":{"operationId":"export"}},
		"/ping":{"get":{"operationId":"ping"}}}}`)
	caddy := harness.Start(t, harness.UpstreamSite(harness.OpenAPILine(document, "base_url "+api.URL), "deny export"))
	harness.DirectClient(caddy, "").List(t).WantTools(t, "ping")
}
