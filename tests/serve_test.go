package tests

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func serve(t *testing.T, caddy *harness.Caddy, flags ...string) {
	t.Helper()
	caddy.Launch(t, append([]string{"mcp", "serve", "--listen", caddy.Addr}, flags...)...)
	caddy.Process.Await(t, "the instructions", func() bool { return strings.Contains(caddy.Process.Output(), "Cursor") })
}

func TestServe(t *testing.T) {
	t.Parallel()
	caddy := harness.New(t)
	serve(t, caddy, "--to", "http://"+harness.Helpdesk(t)+"/mcp")
	harness.WantText(t, caddy.Log(), caddy.URL+"/mcp", "claude mcp add", "VS Code")

	passphrase := caddy.OwnerPassphrase(t)
	harness.WantNoText(t, caddy.Log(), passphrase) // the output is no terminal
	got := sdkInGo(t, visit{caddy.URL + "/mcp", harness.Stateless, passphrase, "get_ticket", `{"id":1}`, "delete_ticket"})
	harness.WantText(t, strings.Join(got.Tools, " "), "get_ticket list_macros list_tickets")
	harness.WantText(t, got.Result, "password")
}

func TestServeWithACeilingAndAnotherPath(t *testing.T) {
	t.Parallel()
	up, caddy := harness.NewUpstream(t), harness.New(t)
	flags := []string{"--ceiling", "write", "--to", up.URL + "/v1/rpc?team=a"}
	serve(t, caddy, flags...)
	client := caddy.Client(caddy.SignIn(t, caddy.OwnerPassphrase(t), "write").AccessToken)

	caddy.Stop(t)
	serve(t, caddy, flags...)
	wantReach(t, client, up, items, items[:3])
	harness.WantText(t, up.Requests("tools/call")[0].HTTP.RequestURI, "/v1/rpc?team=a")
	client.With("Host", "rebound.test").With("Origin", "http://rebound.test").List(t).WantStatus(t, http.StatusForbidden)
}

func TestServeExplainsBadFlags(t *testing.T) {
	t.Parallel()
	caddy, taken := harness.New(t), harness.NewUpstream(t)
	for flags, advice := range map[string]string{
		"":                         "--to",
		"--to ftp://127.0.0.1:1/x": "http",
		"--to " + taken.URL + " --ceiling activate":     "delete",
		"--to " + taken.URL + " --listen " + taken.Addr: taken.Addr,
	} {
		caddy.Launch(t, append([]string{"mcp", "serve", "--listen", caddy.Addr}, strings.Fields(flags)...)...)
		caddy.Process.Await(t, "serve to give up", caddy.Process.Exited)
		harness.WantText(t, caddy.Process.Output(), advice)
	}
}
