package merge

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// typeScriptClient is tests/node/merged.js.
type typeScriptClient struct {
	process *testenv.Process
	stdin   io.Writer
	asked   int
}

func signInFromTypeScript(t *testing.T, c *harness.Caddy, version string) *typeScriptClient {
	t.Helper()
	cmd := testenv.Node(t, "merged.js", version, c.URL+"/mcp")
	stdin, err := cmd.StdinPipe()
	testenv.Must(t, err)
	client := &typeScriptClient{process: testenv.Start(t, cmd), stdin: stdin}
	browser := harness.NewBrowser(harness.Callback)
	fmt.Fprintln(stdin, browser.Approve(t, client.await(t, "open"), c.OwnerPassphrase(t), ""))
	return client
}

// await returns the rest of the line that starts with start.
func (c *typeScriptClient) await(t *testing.T, start string) string {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + start + ` (.*)\n`)
	c.process.Await(t, start, func() bool { return line.MatchString(c.process.Output()) })
	return line.FindStringSubmatch(c.process.Output())[1]
}

func (c *typeScriptClient) ask(t *testing.T, method, params string) string {
	t.Helper()
	fmt.Fprintf(c.stdin, `{"method":%q,"params":%s}`+"\n", method, params)
	c.asked++
	return c.await(t, fmt.Sprint("answer ", c.asked))
}

func (c *typeScriptClient) call(t *testing.T, tool, arguments string) string {
	t.Helper()
	return c.ask(t, "callTool", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func (c *typeScriptClient) wantResult(t *testing.T, tool, arguments, text string) {
	t.Helper()
	answer := c.call(t, tool, arguments)
	harness.WantText(t, answer, text)
	harness.WantNoText(t, answer, `"isError":true`)
}

// writeRealServers writes an mcp.json with four servers from npm, and a file for them to serve.
func writeRealServers(t *testing.T, c *harness.Caddy) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("npm's programs are not executables there")
	}
	c.Env = append(c.Env, "NPM_BIN="+filepath.Dir(testenv.NPM(t, "mcp-server-memory").Args[1]))
	writeIn(t, c, "notes/a.txt", "the first note")
	writeIn(t, c, "mcp.json", `{"mcpServers": {
		"filesystem": {"command": "${NPM_BIN}/mcp-server-filesystem", "args": ["${workspaceFolder}/notes"]},
		"memory": {
			"command": "${NPM_BIN}/mcp-server-memory",
			"env": {"MEMORY_FILE_PATH": "${workspaceFolder}/memory.jsonl"}
		},
		"everything": {"command": "${NPM_BIN}/mcp-server-everything", "args": ["stdio"]},
		"Clock.App": {"command": "${NPM_BIN}/mcp-server-basic-vanillajs", "args": ["--stdio"]}
	}}`)
}

// The App's tool has no hints, and the one that asks a question is not read-only, so the operator labels both.
func TestRealServersFromOneFile(t *testing.T) {
	t.Parallel()
	t.Run("the sidecar and a modern client", func(t *testing.T) {
		c := harness.New(t, "REACH_TOOLS_READ=get-time trigger-elicitation-request")
		writeRealServers(t, c)
		launchSidecar(t, c, "mcp.json")
		harness.AwaitText(t, c.Process, "the sidecar is up")
		useRealServers(t, c, harness.Stateless)
	})
	t.Run("a draft and a client with a session", func(t *testing.T) {
		c := harness.New(t)
		writeRealServers(t, c)
		draft, _ := draftFrom(t, c, "mcp.json")
		c.Configure(t, strings.NewReplacer(
			"# read get-time", "read get-time",
			"server everything {", "server everything {\nread trigger-elicitation-request",
		).Replace(draft))
		c.Start(t)
		useRealServers(t, c, harness.Sessions)
	})
}

func useRealServers(t *testing.T, c *harness.Caddy, version string) {
	t.Helper()
	client := signInFromTypeScript(t, c, version)
	note := filepath.Join(c.Dir, "notes", "a.txt")
	readOthers := func() {
		client.wantResult(t, "filesystem_read_text_file", fmt.Sprintf(`{"path":%q}`, note), "the first note")
		client.wantResult(t, "everything_get-sum", `{"a":2,"b":40}`, "42")
		client.wantResult(t, "clock-app_get-time", `{}`, `"time":"`)
	}
	readOthers()
	client.wantResult(t, "memory_read_graph", `{}`, "entities")

	const app = "ui://get-time/mcp-app.html"
	listed := client.ask(t, "listTools", `{}`)
	harness.WantText(t, listed, "filesystem_read_text_file", "memory_read_graph", "everything_get-sum", app)
	harness.WantNoText(t, listed, "filesystem_write_file")
	harness.WantText(t, client.ask(t, "readResource", `{"uri":"`+app+`"}`), "text/html;profile=mcp-app", "<html")

	refusal := client.call(t, "filesystem_write_file", fmt.Sprintf(`{"path":%q,"content":"changed"}`, note))
	harness.WantText(t, refusal, `"isError":true`, "ceiling")
	client.wantResult(t, "everything_trigger-elicitation-request", `{}`, "Ana Lima")

	killProcessOf(t, c, "mcp-server-memory")
	readOthers()
	testenv.Eventually(t, "the killed server to be back", func() bool {
		return strings.Contains(client.call(t, "memory_read_graph", `{}`), "entities")
	})
	if signIns := strings.Count(client.process.Output(), "open http"); signIns != 1 {
		t.Errorf("the client signed in %d times", signIns)
	}
}

// killProcessOf kills the gate's latest process of a command, and waits until the gate has noticed.
func killProcessOf(t *testing.T, c *harness.Caddy, command string) {
	t.Helper()
	pid, err := strconv.ParseFloat(c.AwaitEntry(t, "process started", command)["pid"], 64)
	testenv.Must(t, err)
	process, err := os.FindProcess(int(pid))
	testenv.Must(t, err)
	testenv.Must(t, process.Kill())
	c.AwaitEntry(t, "process ended", fmt.Sprintf(`"pid":%d`, process.Pid))
}
