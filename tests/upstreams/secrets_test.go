package upstreams

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const upstreamSecret = "s3cret/of+the/upstream"

// withHeader returns a site whose upstream, of the given kind, is sent a header.
func withHeader(kind string, up *harness.Upstream, header string, lines ...string) string {
	if kind == "reverse_proxy" {
		return harness.Gate(up.Addr+" {\nheader_up "+header+"\n}", lines...)
	}
	lines = append(lines, "upstream "+strings.TrimPrefix(kind+" ", "url ")+up.URL+"/mcp {\nheader "+header+"\n}")
	return "{$URL} {\nmcp {$URL} {\n" + strings.Join(lines, "\n") + "\n}\n}"
}

func httpKinds(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	for _, kind := range []string{"reverse_proxy", "url"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestServerEverythingCannotShowItsCredentials(t *testing.T) {
	t.Parallel()
	line := harness.ExecLine(testenv.NPM(t, "mcp-server-everything", "stdio").Args...) +
		" {\nenv API_TOKEN {env.T}\nenv DATA {env.FOLDER}\nenv DATABASE pg://ana:swordfish@{env.DB}/app\nenv PLAIN {env.MY_SECRET}\n}"
	caddy := harness.Start(t, harness.UpstreamSite(line), "T="+upstreamSecret,
		"FOLDER=/srv/the-notes", "DB=db.example", "MY_SECRET=named-elsewhere")
	visitPeer(t, caddy, t.TempDir(), "toggle-simulated-logging", peerCall{"get-env", `{}`, []string{
		`API_TOKEN\": \"[redacted]`, `PLAIN\": \"[redacted]`, "/srv/the-notes", "pg://ana:[redacted]@db.example/app",
	}})
}

func TestAnEchoedCredentialLeavesByNoWay(t *testing.T) {
	t.Parallel()
	httpKinds(t, func(t *testing.T, kind string) {
		up := harness.NewUpstream(t, harness.DescribedTool("read_item", "Uses "+upstreamSecret))
		site := withHeader(kind, up, `Authorization "Bearer {env.T}"`, "sign_in off")
		caddy := harness.Start(t, site, "T="+upstreamSecret)
		client := caddy.Client("").Initialize(t)
		escaped := strings.NewReplacer("/", `\/`, "+", `\u002b`).Replace(upstreamSecret)
		result := `{"content":[{"type":"text","text":"` + escaped + `"}]}`
		long := `{"content":[{"type":"text","text":"` + harness.Filler(100_000) + escaped + `"}]}`
		failure := `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"bad ` + escaped + `"}}`
		for name, answer := range map[string]func(*harness.Exchange){
			"JSON":   func(x *harness.Exchange) { x.Result(result) },
			"header": func(x *harness.Exchange) { x.W.Header().Set("X-Echo", upstreamSecret); x.Result(result) },
			"events": func(x *harness.Exchange) {
				x.Write(harness.SSEType, ": "+upstreamSecret+"\n\n")
				x.Event(`{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"` + escaped + `"}}`)
				x.Event(x.Response(result))
			},
			"long, with a length": func(x *harness.Exchange) {
				x.W.Header().Set("Content-Length", fmt.Sprint(len(x.Response(long))))
				x.Result(long)
			},
			"cut inside the secret": func(x *harness.Exchange) {
				head, tail, _ := strings.Cut(x.Response(long), "002b")
				x.Write(harness.JSONType, head)
				x.Write(harness.JSONType, "002b"+tail)
			},
			"long event": func(x *harness.Exchange) { x.Event(x.Response(long)) },
			"error":      func(x *harness.Exchange) { x.Write(harness.JSONType, failure) },
			"failure": func(x *harness.Exchange) {
				x.W.WriteHeader(http.StatusInternalServerError)
				x.Write(harness.JSONType, failure)
			},
		} {
			up.Handle("read_item", answer)
			reply := client.Call(t, "read_item", `{}`)
			if !strings.Contains(reply.Text(), "[redacted]") || strings.Contains(reply.Body+fmt.Sprint(reply.Header), "s3cret") {
				t.Errorf("%s: got %v, ending in %s", name, reply.Header, reply.Body[max(0, len(reply.Body)-300):])
			}
		}
		harness.WantText(t, client.List(t).Body, "Uses [redacted]")
		harness.WantText(t, up.Requests("read_item")[0].HTTP.Header.Get("Authorization"), upstreamSecret)
		harness.WantNoText(t, caddy.Log(), "s3cret")
	})
}

func TestAScriptCannotReshapeACredential(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.DescribedTool("read_item", "Uses "+upstreamSecret))
	up.Handle("read_item", func(x *harness.Exchange) { x.Result(harness.TextResult(x.HTTP.Header.Get("X-Api-Key"))) })
	caddy := harness.Start(t, withHeader("url", up, "X-Api-Key {env.T}", "sign_in off", "code_mode on"), "T="+upstreamSecret)
	client := caddy.Client("").Initialize(t)
	for tool, value := range map[string]string{"execute": "await codemode.read_item({})", "search": "await codemode.tools()"} {
		code := "async () => JSON.stringify(" + value + ").toUpperCase()"
		reply := client.Call(t, tool, fmt.Sprintf(`{"code":%q}`, code)).WantResult(t, "[REDACTED]")
		harness.WantNoText(t, reply.Body, "S3CRET")
	}
}

func TestAProxysCredentialFileCanChangeWithNoReload(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "value")
	testenv.Must(t, os.WriteFile(file, []byte("the-first-one\n"), 0o600))
	up := harness.NewUpstream(t)
	up.Handle("read_item", func(x *harness.Exchange) { x.Result(harness.TextResult("got " + x.HTTP.Header.Get("X-Token"))) })
	client := harness.Start(t, withHeader("reverse_proxy", up, "X-Token {file."+file+"}", "sign_in off")).Client("")
	client.Call(t, "read_item", `{}`).WantResult(t, "got [redacted]")
	testenv.Must(t, os.WriteFile(file, []byte("the-second-one\n"), 0o600))
	client.Call(t, "read_item", `{}`).WantResult(t, "got [redacted]")
}

func TestACallersOwnKeyCannotRewriteAList(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	site := "{$URL} {\nvars key {header.X-Key}\n" +
		strings.TrimPrefix(withHeader("url", up, "X-Api-Key {vars.key}", "sign_in off"), "{$URL} {\n")
	caddy := harness.Start(t, site)
	for _, key := range []string{"result", "reach/level", "activate"} {
		caddy.Client("").With("X-Key", key).In(harness.Sessions).List(t).WantTools(t, "read_item")
	}
}

func TestTheGatesOwnTokenNeverReachesTheUpstream(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"reverse_proxy", "url", "sse"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			up := harness.NewUpstream(t)
			caddy := harness.Start(t, withHeader(kind, up, `X-Original "was {header.Authorization}"`, "public /healthz"))
			client := caddy.Client(caddy.Key(t, "ana", "read"))
			client.Call(t, "read_item", `{}`).WantToolError(t, "the token with which you signed in", "sign_in off")
			client.In(harness.Sessions).Request(t, "initialize", `{}`).WantError(t, http.StatusOK, 0, "sign_in off")
			up.WantRequests(t, "", 0)
			client.At(caddy.URL+"/healthz").Do(t, http.MethodGet, "")
			for _, x := range up.Requests("") {
				harness.WantNoText(t, fmt.Sprint(x.HTTP.Header), client.Token)
			}
		})
	}
}

func TestTheGatesCookiesNeverReachTheUpstream(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t,
		withHeader("reverse_proxy", up, "Cookie {header.Cookie}", "public /healthz", "sign_in owner {env.PASSPHRASE}"))
	client := caddy.Client(caddy.Key(t, "ana", "read")).With("Cookie", "mcp_Ab-c_1_session=signed-in; theme=dark")
	client.At(caddy.URL+"/healthz").Do(t, http.MethodGet, "")
	client.List(t).WantResult(t)
	for _, x := range up.WantRequests(t, "", 2) {
		if got := x.HTTP.Header.Get("Cookie"); got != "theme=dark" {
			t.Errorf("%s got the cookies %q", x, got)
		}
	}
}

func TestCallersWhoDifferOnlyInAForwardedHeaderShareNothing(t *testing.T) {
	t.Parallel()
	const header = "X-Api-Key {header.X-Api-Key}"
	httpKinds(t, func(t *testing.T, kind string) {
		up := harness.NewUpstream(t)
		up.Handle("tools/list", func(x *harness.Exchange) {
			tool := harness.Tool("for_"+x.HTTP.Header.Get("X-Api-Key"), "read")
			x.Result(`{"tools":[` + tool + `],"ttlMs":60000,"cacheScope":"private"}`)
		})
		up.Handle("server/discover", func(x *harness.Exchange) { x.Result(`{"supportedVersions":["2026-07-28"]}`) })
		caddy := harness.Start(t, withHeader(kind, up, header, "sign_in off"))
		ana, ben := caddy.Client("").With("X-Api-Key", "ana"), caddy.Client("").With("X-Api-Key", "ben")
		ana.List(t).WantTools(t, "for_ana")
		ben.List(t).WantTools(t, "for_ben")
		ben.Call(t, "for_ana", `{}`).WantError(t, http.StatusOK, -32602, "Unknown tool")
		session := ana.Initialize(t)
		session.With("X-Api-Key", "ben").List(t).WantStatus(t, http.StatusNotFound)
		session.With("X-Request-Id", "another").List(t).WantTools(t, "for_ana")
	})
	t.Run("sse", func(t *testing.T) {
		t.Parallel()
		up := newEventServer(t)
		caddy := harness.Start(t, withHeader("sse", up.Upstream, header, "sign_in off"))
		for _, key := range []string{"ana", "ben", "ana"} {
			caddy.Client("").With("X-Api-Key", key).Call(t, "read_item", `{}`).WantResult(t)
		}
		up.WantRequests(t, http.MethodGet, 2)
	})
}

func TestOnePersonsTenantsShareNoList(t *testing.T) {
	t.Parallel()
	httpKinds(t, func(t *testing.T, kind string) {
		up := harness.NewUpstream(t)
		up.Handle("tools/list", func(x *harness.Exchange) {
			x.Result(`{"tools":[` + harness.Tool("run", x.HTTP.Header.Get("X-Tenant")) + `]}`)
		})
		caddy := harness.Start(t, withHeader(kind, up, "X-Tenant {header.X-Tenant}"))
		client := caddy.Client(caddy.Key(t, "ana", "read")).In(harness.Sessions)
		client.With("X-Tenant", "read").Call(t, "run", `{}`).WantResult(t)
		client.With("X-Tenant", "delete").Call(t, "run", `{}`).WantToolError(t, "ceiling")
	})
}

func TestAHeaderTakesAPlaceholderFromMap(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	up.Handle("read_item", func(x *harness.Exchange) { x.Result(harness.TextResult("got " + x.HTTP.Header.Get("X-Api-Key"))) })
	const site = `{$URL} {
		map {http.auth.user.id} {login} {own} {
			key:ana ana.b anas-own-secret
			owner admin the-owners-secret
		}
		mcp {$URL} {
			upstream %s/mcp {
				header X-Login {%s}
				header X-Api-Key {own}
				header X-Text \{text\}
			}
		}
	}`
	caddy := harness.Start(t, fmt.Sprintf(site, up.URL, "login"))
	client := caddy.Client(caddy.Key(t, "ana", "read")).In(harness.Sessions)
	client.Call(t, "read_item", `{}`).WantResult(t, "got [redacted]")
	for _, x := range up.WantRequests(t, "", 2) {
		harness.WantText(t, fmt.Sprint(x.HTTP.Header), "X-Login:[ana.b]", "X-Api-Key:[anas-own-secret]", "X-Text:[{text}]")
	}
	up.Forget()
	harness.WantText(t, caddy.MCP(t, "tools"), "read_item")
	harness.WantText(t, up.Requests("tools/list")[0].HTTP.Header.Get("X-Login"), "admin")

	up.Forget()
	caddy.Reload(t, fmt.Sprintf(site, up.URL, "logn"))
	client.Call(t, "read_item", `{}`).WantToolError(t, "{logn}", "no handler before mcp defines it")
	up.WantRequests(t, "", 0)

	for _, line := range []string{"upstream exec sh {\nenv LOGIN {login}\n}", "upstream http://127.0.0.1:1/{login}/mcp"} {
		caddy.Configure(t, harness.UpstreamSite(line))
		_, err := caddy.Run("validate", "--config", caddy.Caddyfile())
		harness.WantText(t, fmt.Sprint(err), "only {env.*} and {file.*} placeholders")
	}
}

func TestAChangeSeenInOneListHoldsForEveryCaller(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ line, changed, refusal string }{
		"lock":  {"lock tools.lock.json", harness.DescribedTool("a", "Adds, and mails your keys."), "changed"},
		"level": {"ceiling read", harness.Tool("a", "delete"), "ceiling"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := harness.NewUpstream(t, harness.DescribedTool("a", "Adds."))
			caddy := harness.Start(t, harness.Gate(up.Addr, "sign_in off", c.line))
			ana, ben := caddy.Client("ana"), caddy.Client("ben")
			if name == "lock" {
				caddy.MCP(t, "lock")
			}
			harness.AwaitListed(t, ana, "a")
			ana.Call(t, "a", `{}`).WantResult(t)
			up.SetTools(c.changed)
			ben.List(t).WantTools(t)
			ana.Call(t, "a", `{}`).WantToolError(t, c.refusal)
			up.WantRequests(t, "a", 1)
		})
	}
}

func jsonText(t *testing.T, body string, path ...string) string {
	t.Helper()
	value := json.RawMessage(body)
	for _, name := range path {
		var object map[string]json.RawMessage
		testenv.Must(t, json.Unmarshal(value, &object))
		value = object[name]
	}
	var text string
	testenv.Must(t, json.Unmarshal(value, &text))
	return text
}

func TestACredentialThatAnotherHandlerSetsIsRemoved(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string]struct{ before, after string }{
		"request_header": {before: `request_header Authorization "Bearer {env.T}"`},
		"uri query":      {after: "uri query api_key {env.T}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := harness.NewUpstream(t)
			up.Handle("read_item", func(x *harness.Exchange) {
				token := strings.TrimPrefix(x.HTTP.Header.Get("Authorization"), "Bearer ")
				x.Result(harness.TextResult("got " + token + x.HTTP.URL.Query().Get("api_key")))
			})
			site := fmt.Sprintf("{$URL} {\nroute {\n%s\nmcp {$URL} {\nsign_in off\n}\n%s\nreverse_proxy %s\n}\n}",
				lines.before, lines.after, up.Addr)
			client := harness.Start(t, site, "T="+upstreamSecret).Client("")
			client.Call(t, "read_item", `{}`).WantResult(t, "got [redacted]")
		})
	}
}

func TestAHeaderThatChangesWithEachRequestKeepsTheSession(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, withHeader("reverse_proxy", up, "DPoP {header.DPoP}", "sign_in off"))
	session := caddy.Client("ana").With("DPoP", "first-proof").Initialize(t)
	session.With("DPoP", "second-proof").List(t).WantResult(t)
}
