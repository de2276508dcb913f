package tests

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

// ownerGate starts a gate at which the owner signs in, with no client yet.
func ownerGate(t *testing.T, lines ...string) gate {
	t.Helper()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr, append(lines, "sign_in owner {env.PASSPHRASE}")...))
	return gate{caddy.Client(""), caddy, up}
}

func (g gate) holding(grant harness.Grant) harness.Client { return g.caddy.Client(grant.AccessToken) }

func freePort(t *testing.T) string {
	_, port, _ := strings.Cut(testenv.FreeAddr(t), ":")
	return port
}

// approveFor plays the person for a program that prints an authorization URL and then listens on port.
func (g gate) approveFor(t *testing.T, program *testenv.Process, port string) {
	t.Helper()
	link := regexp.MustCompile(regexp.QuoteMeta(g.caddy.URL) + `/authorize\?\S+\n`)
	program.Await(t, "an authorization URL", func() bool { return link.MatchString(program.Output()) })
	program.AwaitListening(t, "127.0.0.1:"+port)
	browser := harness.NewBrowser("")
	signIn := browser.Get(t, strings.TrimSpace(link.FindString(program.Output())))
	consent := browser.Submit(t, signIn, map[string][]string{"passphrase": {harness.Passphrase}})
	browser.Submit(t, consent, nil).WantStatus(t, 200)
}

func awaitText(t *testing.T, program *testenv.Process, text string) {
	t.Helper()
	program.Await(t, text, func() bool { return strings.Contains(program.Output(), text) })
}

func TestOAuthConformance(t *testing.T) {
	t.Parallel()
	port := freePort(t)
	g := ownerGate(t, "client conformance {\nredirect_uri http://127.0.0.1/callback\n}")
	cmd := testenv.NPM(t, "conformance", "authorization", "--url", g.caddy.URL, "--client-id", "conformance", "--resource", g.URL, "--port", port)
	suite := testenv.Start(t, cmd)
	g.approveFor(t, suite, port)
	testenv.Eventually(t, "the suite's end", suite.Exited)
	harness.WantText(t, suite.Output(), "authorization-code-grant: 1 passed, 0 failed")
	harness.WantNoText(t, suite.Output(), "FAILURE", "WARNING", "SKIPPED")
}

func TestOAuthWithMCPRemote(t *testing.T) {
	t.Parallel()
	g, port := ownerGate(t, "ceiling stage"), freePort(t)
	cmd := testenv.NPM(t, "mcp-remote", g.URL, port, "--host", "127.0.0.1", "--auth-timeout", "120")
	// With nothing on its PATH, it can open no real browser.
	cmd.Env = []string{"PATH=" + t.TempDir(), "HOME=" + t.TempDir(), "MCP_REMOTE_CONFIG_DIR=" + t.TempDir()}
	input, err := cmd.StdinPipe()
	must(t, err)
	bridge := testenv.Start(t, cmd)
	send := func(message string) {
		_, err := io.WriteString(input, message+"\n")
		must(t, err)
	}
	send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	g.approveFor(t, bridge, port)
	awaitText(t, bridge, `"serverInfo":{`)
	send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	send(`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`)
	awaitText(t, bridge, `"name":"stage_item"`)
	harness.WantNoText(t, bridge.Output(), "write_item")
	send(callOf("delete_item"))
	awaitText(t, bridge, `"isError":true`)
	send(callOf("read_item"))
	g.caddy.AwaitEntry(t, "audit", "read_item", "owner")
}

func TestOAuthWithFastMCP(t *testing.T) {
	t.Parallel()
	python := filepath.Join(filepath.Dir(testenv.FastMCP(t)), "python")
	g, port := ownerGate(t, "ceiling stage"), freePort(t)
	cmd := exec.CommandContext(t.Context(), python, "testdata/signin_client.py", g.URL, port)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "FASTMCP_LOG_LEVEL=ERROR")
	client := testenv.Start(t, cmd)
	g.approveFor(t, client, port)
	testenv.Eventually(t, "the client's end", client.Exited)
	harness.WantText(t, client.Output(), "tools: read_item,stage_item\n", "failed: False", "refusal:", "ceiling")
}
