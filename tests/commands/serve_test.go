package commands

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestServe(t *testing.T) {
	t.Parallel()
	caddy := harness.New(t)
	harness.Serve(t, caddy, "--to", "http://"+harness.Helpdesk(t)+"/mcp")
	harness.WantText(t, caddy.Log(), caddy.URL+"/mcp", "claude mcp add", "VS Code")

	passphrase := caddy.OwnerPassphrase(t)
	harness.WantNoText(t, caddy.Log(), passphrase) // the output is no terminal
	got := harness.SDKInGo(t, harness.Visit{
		URL: caddy.URL + "/mcp", Version: harness.Stateless, Passphrase: passphrase,
		Allowed: "get_ticket", Arguments: `{"id":1}`, Refused: "delete_ticket",
	})
	harness.WantText(t, strings.Join(got.Tools, " "), "get_ticket list_macros list_tickets")
	harness.WantText(t, got.Result, "password")
}

func TestServeWithACeilingAndAnotherPath(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.New(t)
	flags := []string{"--ceiling", "write", "--to", up.URL + "/v1/rpc?team=a"}
	harness.Serve(t, caddy, flags...)
	client := caddy.Client(caddy.SignIn(t, caddy.OwnerPassphrase(t), "write").AccessToken)

	caddy.Stop(t)
	harness.Serve(t, caddy, flags...)
	harness.WantReach(t, client, up, harness.Items, harness.Items[:3])
	harness.WantText(t, up.Requests("tools/call")[0].HTTP.RequestURI, "/v1/rpc?team=a")
	client.With("Host", "rebound.test").With("Origin", "http://rebound.test").List(t).WantStatus(t, http.StatusForbidden)
}

func TestServeExplainsBadFlags(t *testing.T) {
	t.Parallel()
	caddy := harness.New(t)
	taken := harness.NewUpstream(t)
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
