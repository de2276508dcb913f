package commands

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

type toolsReport struct {
	Endpoint string
	Tools    []struct {
		Name, Group, Level, From, Ceiling string
		Shown                             bool
	}
}

func toolsReports(t *testing.T, c *harness.Caddy, flags ...string) (reports []toolsReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(c.MCP(t, append([]string{"tools", "--json"}, flags...)...)), &reports); err != nil {
		t.Fatal(err)
	}
	return reports
}

func (r toolsReport) wantShown(t *testing.T, want string) {
	t.Helper()
	var names []string
	for _, tool := range r.Tools {
		if tool.Shown {
			names = append(names, tool.Name)
		}
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("%s shows %q, want %q", r.Endpoint, got, want)
	}
}

func notStarted(t *testing.T, caddyfile string) *harness.Caddy {
	t.Helper()
	c := harness.New(t)
	c.Configure(t, caddyfile)
	return c
}

func wantCommandFails(t *testing.T, c *harness.Caddy, args string, texts ...string) {
	t.Helper()
	out, err := c.Run(strings.Fields("mcp " + args)...)
	if err == nil {
		t.Fatalf("caddy mcp %s succeeded:\n%s", args, out)
	}
	harness.WantText(t, out+err.Error(), texts...)
}

func proxyTo(addr string) *httputil.ReverseProxy {
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr})
}

func TestToolsExplainsEachTool(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Tool("get_ticket", "read"), harness.Tool("close_ticket", "write"),
		`{"name":"manage"}`, `{"name":"list_users"}`, `{"name":"x\u001b[2J\u009b\u202e\ny"}`)
	c := notStarted(t, harness.Gate(up.Addr, "read list_*", "deny get_tiket lst_*", "read manage when `args.action == \"get\"`",
		"group tickets *_ticket {\nceiling read\nceiling write for key:ci team:support\n}", "deny list_users for @example.com",
		"deny get_ticket when `args.id == 1`", "deny get_ticket for key:ci when `args.id == 2`"))
	output, err := c.Command("mcp", "tools").CombinedOutput()
	if err != nil {
		t.Fatal(err, string(output))
	}
	harness.WantNoText(t, string(output), "\x1b", "\u009b", "\u202e", `"level"`, "INFO")
	harness.WantText(t, strings.Join(strings.Fields(string(output)), " "),
		"get_ticket tickets read the tool says so read yes, for some calls deny when `args.id == 1` close_ticket",
		"close_ticket tickets write the tool says so read no, above the ceiling",
		"list_users - read it matches the rule `read list_*` read yes",
		"manage - delete nothing says what it does read yes, for some calls read when `args.action",
		`x\u001b[2J\u009b\u202e\ny`, "5 tools: 3 shown, 2 withheld.",
		"`deny get_tiket` matches no tool. Did you mean get_ticket?", "Did you mean list_*?")
	harness.WantNoText(t, c.MCP(t, "tools", "--json"), "\x1b", "\u009b", "\u202e")
	harness.WantText(t, c.MCP(t, "tools", "--as", "key:ci", "--json"), `"denied_when"`, "args.id == 1", "args.id == 2")

	toolsReports(t, c, "--as", "key:ci")[0].wantShown(t, "list_users manage get_ticket close_ticket")
	toolsReports(t, c, "--as", "Ana@Example.com,team:support")[0].wantShown(t, "manage get_ticket close_ticket")
	wantCommandFails(t, c, "tools --as ana", "names no caller")
	wantCommandFails(t, c, "tools --as owner,key:ci", "not one caller")
	if stores, _ := filepath.Glob(filepath.Join(c.Dir, "data", "*", "mcp")); stores != nil {
		t.Errorf("the command made %s", stores)
	}
	up.WantRequests(t, "tools/call", 0)
}

func TestToolsRunsTheSitesOwnHandlers(t *testing.T) {
	t.Parallel()
	first := harness.NewUpstream(t, harness.Tool("one", "read"))
	second := harness.NewUpstream(t, harness.Tool("two", "read"))
	third := harness.NewUpstream(t, harness.Tool("three", "read"))
	secure := httptest.NewTLSServer(proxyTo(second.Addr))
	t.Cleanup(secure.Close)
	dir, err := os.MkdirTemp("", "s") //nolint:usetesting // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	overSocket := &httptest.Server{Listener: socket, Config: &http.Server{Handler: proxyTo(third.Addr)}}
	overSocket.Start()
	t.Cleanup(overSocket.Close)

	c := notStarted(t, fmt.Sprintf(`
&(socket) {
	reverse_proxy unix/%s
}
http://a.localhost:{$PORT} {
	vars backend %s
	basic_auth {
		ana $2a$04$RQx3mMPFHK1UDMSVdnpVeOWvYVRJYGWAjXnNLE6hEZlYAiuUZBpEG
	}
	mcp https://a.example.com {
		sign_in off
		endpoint /one
		endpoint /two
	}
	handle /one {
		rewrite * /inner/mcp
		reverse_proxy {vars.backend} {
			header_up Authorization "Bearer {env.PASSPHRASE}"
			header_up X-Who {http.auth.user.id}
		}
	}
	handle /two {
		reverse_proxy %s {
			transport http {
				tls_insecure_skip_verify
			}
		}
	}
}
http://b.localhost:{$PORT} {
	mcp https://b.example.com
	invoke socket
}`, socket.Addr(), first.Addr, secure.URL))
	reports := toolsReports(t, c, "--as", "key:ci")
	if len(reports) != 3 {
		t.Fatalf("got %+v, want three endpoints", reports)
	}
	for i, want := range []string{"one", "two", "three"} {
		reports[i].wantShown(t, want)
	}
	got := first.WantRequests(t, "tools/list", 1)[0].HTTP
	if got.URL.Path != "/inner/mcp" || got.Host != first.Addr ||
		got.Header.Get("Authorization") != "Bearer "+harness.Passphrase || got.Header.Get("X-Who") != "key:ci" {
		t.Errorf("the upstream got %s%s with %v", got.Host, got.URL, got.Header)
	}
	toolsReports(t, c, "--endpoint", "https://b.example.com/mcp")[0].wantShown(t, "three")
	wantCommandFails(t, c, "tools --endpoint /four", "https://a.example.com/two")
	first.Stop()
	wantCommandFails(t, c, "tools", "https://a.example.com/one: cannot list the tools", "could not connect", "three")
}

func TestToolsOfAnOlderServer(t *testing.T) {
	t.Parallel()
	c := notStarted(t, harness.Gate(harness.ConformanceServer(t, harness.Sessions), "read test_simple_text"))
	toolsReports(t, c)[0].wantShown(t, "test_simple_text")
}

func TestCommandsKeepCaddysLogToThemselves(t *testing.T) {
	t.Parallel()
	c := notStarted(t, harness.Gate("127.0.0.1:1"))
	for _, command := range []string{"keys", "grants"} {
		output, err := c.Command("mcp", command, "list").CombinedOutput()
		testenv.Must(t, err)
		harness.WantText(t, string(output), "ENDPOINT")
		harness.WantNoText(t, string(output), `"level"`)
	}
}

func TestToolsLeavesABusyUpstreamAlone(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	up.Handle("tools/list", func(x *harness.Exchange) {
		x.W.Header().Set("Retry-After", "120")
		x.W.WriteHeader(http.StatusTooManyRequests)
	})
	wantCommandFails(t, notStarted(t, harness.Gate(up.Addr)), "tools", "HTTP 429")
	up.WantRequests(t, "tools/list", 1)
	up.WantRequests(t, "initialize", 0)
}
