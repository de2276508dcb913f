package signin

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// approveFor plays the person for a program that prints an authorization URL and then listens on port.
func approveFor(t *testing.T, g harness.Deployment, program *testenv.Process, port string) {
	t.Helper()
	link := regexp.MustCompile(regexp.QuoteMeta(g.Caddy.URL) + `/authorize\?\S+\n`)
	program.Await(t, "an authorization URL", func() bool { return link.MatchString(program.Output()) })
	program.AwaitListening(t, "127.0.0.1:"+port)
	browser := harness.NewBrowser("")
	signIn := browser.Get(t, strings.TrimSpace(link.FindString(program.Output())))
	consent := browser.Submit(t, signIn, map[string][]string{"passphrase": {harness.Passphrase}})
	browser.Submit(t, consent, nil).WantStatus(t, 200)
}

func TestOAuthConformance(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	g := harness.OwnerGate(t, "client conformance {\nredirect_uri http://127.0.0.1/callback\n}")
	cmd := testenv.NPM(t, "conformance", "authorization", "--url", g.Caddy.URL,
		"--client-id", "conformance", "--resource", g.URL, "--port", port)
	suite := testenv.Start(t, cmd)
	approveFor(t, g, suite, port)
	testenv.Eventually(t, "the suite's end", suite.Exited)
	harness.WantText(t, suite.Output(), "authorization-code-grant: 1 passed, 0 failed")
	harness.WantNoText(t, suite.Output(), "FAILURE", "WARNING", "SKIPPED")
}

func TestOAuthWithMCPRemote(t *testing.T) {
	t.Parallel()
	g := harness.OwnerGate(t, "ceiling stage")
	port := harness.FreePort(t)
	cmd := testenv.NPM(t, "mcp-remote", g.URL, port, "--host", "127.0.0.1", "--auth-timeout", "120")
	// With nothing on its PATH, it can open no real browser.
	cmd.Env = []string{"PATH=" + t.TempDir(), "HOME=" + t.TempDir(), "MCP_REMOTE_CONFIG_DIR=" + t.TempDir()}
	input, err := cmd.StdinPipe()
	testenv.Must(t, err)
	bridge := testenv.Start(t, cmd)
	send := func(message string) {
		_, err := io.WriteString(input, message+"\n")
		testenv.Must(t, err)
	}
	send(`{"jsonrpc":"2.0","id":0,"method":"initialize",` +
		`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	approveFor(t, g, bridge, port)
	harness.AwaitText(t, bridge, `"serverInfo":{`)
	send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	send(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`)
	harness.AwaitText(t, bridge, `"name":"stage_item"`)
	harness.WantNoText(t, bridge.Output(), "write_item")
	send(harness.CallOf("delete_item"))
	harness.AwaitText(t, bridge, `"isError":true`)
	send(harness.CallOf("read_item"))
	g.Caddy.AwaitEntry(t, "audit", "read_item", "owner")
}

func TestOAuthWithFastMCP(t *testing.T) {
	t.Parallel()
	python := filepath.Join(filepath.Dir(testenv.FastMCP(t)), "python")
	g := harness.OwnerGate(t, "ceiling stage")
	port := harness.FreePort(t)
	cmd := exec.CommandContext(t.Context(), python, "../python/signin_client.py", g.URL, port)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "FASTMCP_LOG_LEVEL=ERROR")
	client := testenv.Start(t, cmd)
	approveFor(t, g, client, port)
	testenv.Eventually(t, "the client's end", client.Exited)
	harness.WantText(t, client.Output(), "tools: read_item,stage_item\n", "failed: False", "refusal:", "ceiling")
}
