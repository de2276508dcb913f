package upstreams

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// peerCall is a call, and texts that its result must have.
type peerCall struct {
	tool, arguments string
	want            []string
}

// visitPeer has a TypeScript SDK client of each era make the calls, and checks
// that a tool is hidden from it. root is the folder that it offers as its root.
func visitPeer(t *testing.T, caddy *harness.Caddy, root, hidden string, calls ...peerCall) {
	t.Helper()
	var list []string
	for _, c := range calls {
		list = append(list, fmt.Sprintf(`{"name":%q,"arguments":%s}`, c.tool, c.arguments))
	}
	harness.BothEras(t, func(t *testing.T, version string) {
		output := testenv.Run(t, testenv.Node(t, "bridged.js", version, caddy.URL+"/mcp", root, "["+strings.Join(list, ",")+"]"))
		lines := strings.Split(strings.TrimSpace(output), "\n")
		if len(lines) != 1+len(calls) {
			t.Fatal(output)
		}
		harness.WantText(t, lines[0], calls[0].tool)
		harness.WantNoText(t, lines[0], hidden)
		for i, c := range calls {
			harness.WantText(t, lines[1+i], c.want...)
		}
	})
}

func TestServerFilesystemUnderCeilingRead(t *testing.T) {
	t.Parallel()
	served, outside := t.TempDir(), t.TempDir()
	note, private := filepath.Join(served, "note.txt"), filepath.Join(outside, "private.txt")
	for _, file := range []string{note, private} {
		testenv.Must(t, os.WriteFile(file, []byte("as it was"), 0o600))
	}
	caddy := harness.Start(t, harness.UpstreamSite("ceiling read", harness.ExecLine(testenv.NPM(t, "mcp-server-filesystem", served).Args...)))
	// This server trades its folders for the client's roots, if it is told them.
	visitPeer(t, caddy, outside, "write_file",
		peerCall{"read_text_file", fmt.Sprintf(`{"path":%q}`, note), []string{"as it was"}},
		peerCall{"write_file", fmt.Sprintf(`{"path":%q,"content":"changed"}`, note), []string{`"isError":true`, "ceiling"}},
		peerCall{"read_text_file", fmt.Sprintf(`{"path":%q}`, private), []string{`"isError":true`, "Access denied"}},
	)
	if text, err := os.ReadFile(note); string(text) != "as it was" {
		t.Errorf("the file holds %q (%v)", text, err)
	}
}

func TestServerEverythingOverEachTransport(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]func(*testing.T) string{
		"stdio": func(t *testing.T) string {
			return harness.ExecLine(testenv.NPM(t, "mcp-server-everything", "stdio").Args...)
		},
		"SSE": func(t *testing.T) string { return "upstream sse http://" + harness.ServerEverything(t, "sse") + "/sse" },
		"HTTP": func(t *testing.T) string {
			return "upstream http://" + harness.ServerEverything(t, "streamableHttp") + "/mcp"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			caddy := harness.Start(t,
				harness.UpstreamSite("read trigger-sampling-request trigger-elicitation-request get-roots-list", line(t)))
			visitPeer(t, caddy, t.TempDir(), "toggle-simulated-logging",
				peerCall{"echo", `{"message":"hello"}`, []string{"Echo: hello"}},
				peerCall{"trigger-long-running-operation", `{"duration":0.2,"steps":2}`, []string{`"progressed":true`, "completed"}},
				peerCall{"trigger-sampling-request", `{"prompt":"hi"}`, []string{"a sampled reply"}},
				peerCall{"trigger-elicitation-request", `{}`, []string{"Ana Lima"}},
				peerCall{"get-roots-list", `{}`, []string{"the client's root"}},
				peerCall{"toggle-simulated-logging", `{}`, []string{`"isError":true`, "ceiling"}},
			)
		})
	}
}

// This test does not run beside the others, since Python takes seconds of CPU to start and the gate waits only 25 s for it.
func TestFastMCPServer(t *testing.T) {
	for _, transport := range []string{"stdio", "HTTP"} {
		t.Run(transport, func(t *testing.T) {
			python := filepath.Join(filepath.Dir(testenv.FastMCP(t)), "python")
			script := filepath.Join(testenv.Root(), "tests", "python", "server.py")
			line := harness.ExecLine(python, script)
			if transport == "HTTP" {
				addr := testenv.FreeAddr(t)
				_, port, _ := strings.Cut(addr, ":")
				testenv.Start(t, exec.Command(python, script, port)).AwaitListening(t, addr)
				line = "upstream http://" + addr + "/mcp"
			}
			visitPeer(t, harness.Start(t, harness.UpstreamSite(line)), t.TempDir(), "erase",
				peerCall{"add", `{"a":40,"b":2}`, []string{`"result":42`, `"progressed":true`}},
				peerCall{"greet", `{}`, []string{"Hello, Ana Lima"}},
				peerCall{"erase", `{}`, []string{`"isError":true`, "ceiling"}},
			)
		})
	}
}

// The conformance suite's server has tools that ask in multi-round-trip results.
func TestOlderClientAnswersAModernServer(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"url", "exec"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			caddy := harness.Start(t, harness.UpstreamSite("read test_input_required_*", conformanceUpstream(t, kind, harness.Stateless)))
			visitPeer(t, caddy, t.TempDir(), "test_simple_text",
				peerCall{"test_input_required_result_elicitation", `{}`, []string{"Ana Lima"}},
				peerCall{"test_input_required_result_sampling", `{}`, []string{"a sampled reply"}},
				peerCall{"test_input_required_result_list_roots", `{}`, []string{"file://"}},
				peerCall{"test_input_required_result_multiple_inputs", `{}`, []string{"Ana Lima", "a sampled reply"}},
			)
		})
	}
}

func TestSharedServerOfBothErasSpeaksThatOfItsFirstClient(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, first string) {
		t.Parallel()
		server := harness.Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
		caddy := harness.Start(t, harness.UpstreamSite("read test_sampling test_input_required_*", harness.ExecLine(server)+" {\nshared\n}"))
		harness.JoinAs(t, caddy, "ana", first, `{}`).List(t).WantResult(t)
		visitPeer(t, caddy, t.TempDir(), "test_simple_text", map[string]peerCall{ // each works in that era only
			harness.Sessions:  {"test_sampling", `{"prompt":"hi"}`, []string{"a sampled reply"}},
			harness.Stateless: {"test_input_required_result_multi_round", `{}`, []string{"Ana Lima"}},
		}[first])
		if started := caddy.Entries("process started"); len(started) != 1 {
			t.Errorf("want one process, got %v", started)
		}
	})
}

func TestServeRunsACommand(t *testing.T) {
	t.Parallel()
	caddy := harness.New(t, "PASSED_ON=from-the-shell")
	caddy.Launch(t, "mcp", "serve", "--listen", caddy.Addr, "--env", "PASSED_ON",
		"--", harness.Build(t, "./tests/programs/stdioserver"), harness.Sessions)
	caddy.Process.Await(t, "the instructions", func() bool { return strings.Contains(caddy.Process.Output(), "claude mcp add") })
	caddy.Client("").List(t).WantStatus(t, http.StatusUnauthorized)
	client := caddy.Client(caddy.SignIn(t, caddy.OwnerPassphrase(t), "read").AccessToken)
	for _, c := range []harness.Client{client.In(harness.Stateless), client.Initialize(t)} {
		c.Call(t, "environment", `{}`).WantResult(t, "PASSED_ON=from-the-shell")
		c.Call(t, "crash_write", `{}`).WantToolError(t, "ceiling")
	}
}
