package openapi

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestOpenAPIRefresh(t *testing.T) {
	t.Parallel()
	docs := harness.NewAPI(t)
	publish := func(version, servers, name string) {
		docs.Answers(harness.APIAnswer(200, harness.JSONType, harness.SmallDocument(version, servers, name)))
	}
	publish("1", "", "first")
	caddy := harness.Start(t, harness.UpstreamSite(harness.OpenAPILine(docs.URL+"/spec.json?token=in-the-url", "refresh 1s")))
	client := harness.DirectClient(caddy, "")
	client.List(t).WantTools(t, "first")
	modern := client.Open(t, "subscriptions/listen", `{"notifications":{"toolsListChanged":true}}`)
	modern.WantEvent(t, "acknowledged")
	legacy := client.Initialize(t).Send(t, http.MethodGet, "")

	publish("2", "", "second")
	modern.WantEvent(t, "notifications/tools/list_changed")
	legacy.WantEvent(t, "notifications/tools/list_changed")
	client.Call(t, "first", `{}`).WantError(t, http.StatusOK, -32602)
	client.List(t).WantTools(t, "second")

	publish("3", `{"url":"http://127.0.0.1:1"}`, "elsewhere")
	caddy.AwaitEntry(t, "previous tools stay", "another server", "base_url")
	docs.Answers(harness.APIAnswer(200, "text/html", "<html>Sign in</html>"))
	caddy.AwaitEntry(t, "previous tools stay", "HTML")
	docs.Answers(harness.APIAnswer(404, "", ""))
	caddy.AwaitEntry(t, "previous tools stay", "404")
	harness.WantText(t, caddy.Metrics(t), `caddy_mcp_openapi_refresh_failing{endpoint="`+caddy.URL+`/mcp",server=""} 1`,
		`outcome="changed",server=""} 2`)
	client.List(t).WantTools(t, "second")

	caddy.Kill()
	caddy.Start(t)
	client.List(t).WantTools(t, "second")
	publish("4", "", "fourth")
	caddy.AwaitEntry(t, "tools are ready", `"4"`)
	client.List(t).WantTools(t, "fourth")
	harness.WantText(t, caddy.Metrics(t), `caddy_mcp_openapi_refresh_failing{endpoint="`+caddy.URL+`/mcp",server=""} 0`)
	harness.WantNoText(t, caddy.Log(), "in-the-url")
}

func TestOpenAPIDownloadGetsHeadersOnlyAtTheAPI(t *testing.T) {
	t.Parallel()
	api, docs := harness.NewAPI(t), harness.NewAPI(t)
	for at, want := range map[*harness.API]string{api: "private", docs: ""} {
		at.Answers(harness.APIAnswer(200, harness.JSONType, harness.SmallDocument("1", "", "ping")))
		harness.Start(t, harness.UpstreamSite(harness.OpenAPILine(at.URL+"/spec.json", "base_url "+api.URL, "header X-Key private")))
		if got := at.Took(t, 1)[0].Header.Get("X-Key"); got != want {
			t.Errorf("the download carried %q, want %q", got, want)
		}
	}
}

func TestOpenAPIBuiltFolder(t *testing.T) {
	t.Parallel()
	api := harness.NewAPI(t)
	caddy := harness.New(t)
	out := filepath.Join(t.TempDir(), "built")
	build := func(spec string) string {
		report, err := caddy.Run("mcp", "build", spec, "--out", out)
		testenv.Must(t, err)
		return report
	}
	harness.WantText(t, build(openAPIFile("zoo.yaml")), "Built Zoo 1",
		"13 (3 read, 8 write, 1 delete, 1 activate)", "GET /animals/old: deprecated")
	site := harness.UpstreamSite(harness.OpenAPILine(out, "base_url "+api.URL))
	caddy.Configure(t, site)
	caddy.Start(t)
	client := harness.DirectClient(caddy, "")
	client.Call(t, "get_animal", animal7).WantResult(t)

	build(harness.SaveDocument(t, filepath.Join(t.TempDir(), "next.json"), harness.SmallDocument("2", "", "next")))
	caddy.Reload(t, site)
	client.List(t).WantTools(t, "next")

	testenv.Must(t, os.Truncate(filepath.Join(out, "mcp-tools.json"), 200))
	caddy.Restart(t)
	caddy.AwaitEntry(t, "previous tools stay", "mcp-tools.json is damaged")
	client.List(t).WantTools(t, "next")
}

func TestOpenAPIConfigMistakes(t *testing.T) {
	t.Parallel()
	zoo := openAPIFile("zoo.yaml")
	dir := t.TempDir()
	for line, advice := range map[string]string{
		harness.OpenAPILine(zoo, "default acount_id 1"):     "did you mean account_id?",
		harness.OpenAPILine(zoo, "api_scopes zoo.read"):     "api_scopes leaves no operation",
		harness.OpenAPILine(zoo, "base_url example.com"):    "base_url must be a whole URL",
		harness.OpenAPILine(zoo, "refresh daily"):           "refresh 24h",
		harness.OpenAPILine(filepath.Join(dir, "gone.yml")): "gone.yml",
		harness.OpenAPILine(dir):                            "caddy mcp build",
		harness.OpenAPILine(harness.SaveDocument(t, filepath.Join(dir, "a.json"), harness.SmallDocument("1", "", "a"))): "set base_url",
	} {
		caddy := harness.New(t)
		caddy.Configure(t, harness.UpstreamSite(line))
		_, err := caddy.Run("validate", "--config", caddy.Caddyfile())
		if err == nil {
			t.Fatalf("%s was accepted", line)
		}
		harness.WantText(t, err.Error(), advice, "Caddyfile:")
	}
}

func TestOpenAPIServeWithRealClients(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	testenv.Start(t, exec.Command(harness.Build(t, "./examples/bookshelf"), "-listen", addr)).AwaitListening(t, addr)
	caddy := harness.New(t)
	harness.Serve(t, caddy, "--openapi", "http://"+addr+"/openapi.yaml")
	for _, sdk := range harness.SDKs {
		for _, version := range sdk.Versions {
			t.Run(sdk.Name+" "+version, func(t *testing.T) {
				got := sdk.Run(t, harness.Visit{
					URL: caddy.URL + harness.DirectPath, Version: version, Passphrase: caddy.OwnerPassphrase(t),
					Allowed: "books_get", Arguments: `{"id":1}`, Refused: "books_delete",
				})
				slices.Sort(got.Tools)
				if strings.Join(got.Tools, " ") != "books_get books_list" {
					t.Errorf("got the tools %q", got.Tools)
				}
				harness.WantText(t, got.Refusal, "delete", "ceiling")
				harness.WantText(t, got.Result, "Middlemarch") // so the book is still there
			})
		}
	}
}
