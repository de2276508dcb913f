package merge

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// writeIn writes a file in Caddy's working folder.
func writeIn(t *testing.T, c *harness.Caddy, name, text string) {
	t.Helper()
	path := filepath.Join(c.Dir, name)
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

// draftFrom runs `init --from`, and returns the draft and what is said beside it.
func draftFrom(t *testing.T, c *harness.Caddy, file string) (draft, said string) {
	t.Helper()
	var stderr strings.Builder
	cmd := c.Command("mcp", "init", "--url", c.URL, "--from", file)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err, "\n", &stderr)
	}
	return string(out), stderr.String()
}

func launchSidecar(t *testing.T, c *harness.Caddy, file string) {
	t.Helper()
	c.Env = append(c.Env, "REACH_PUBLIC_URL="+c.URL, "REACH_LISTEN="+c.Addr, "REACH_SERVERS="+file,
		"REACH_METRICS_LISTEN="+testenv.FreeAddr(t), "REACH_DRAIN_DELAY=0s")
	c.Launch(t, "mcp", "sidecar")
}

// inEachWay runs a file's servers by each of the three commands that read one.
func inEachWay(t *testing.T, file, text string, test func(*testing.T, *harness.Caddy, harness.Client, string)) {
	t.Helper()
	ways := map[string]func(*testing.T, *harness.Caddy) (said string){
		"serve": func(t *testing.T, c *harness.Caddy) string {
			harness.Serve(t, c, "--from", file)
			return c.Log()
		},
		"init": func(t *testing.T, c *harness.Caddy) string {
			draft, said := draftFrom(t, c, file)
			c.Configure(t, draft)
			c.Start(t)
			return said
		},
		"sidecar": func(t *testing.T, c *harness.Caddy) string {
			launchSidecar(t, c, file)
			harness.AwaitText(t, c.Process, "the sidecar is up")
			return strings.ReplaceAll(c.Log(), `\"`, `"`)
		},
	}
	for name, start := range ways {
		t.Run(name, func(t *testing.T) {
			c := harness.New(t, "TRACKER_TOKEN=from-{env.PASSPHRASE}", "INPUT_API_KEY=typed-in")
			writeIn(t, c, file, strings.ReplaceAll(text, "GATE", c.URL))
			said := start(t, c)
			test(t, c, c.Client(c.SignIn(t, c.OwnerPassphrase(t), "read").AccessToken), said)
		})
	}
}

func TestImportServesWhatItCanAndNamesTheRest(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Tool("get", "read"), harness.Tool("put", "write"))
	file := fmt.Sprintf(`{"mcpServers": {
		"Issue.Tracker": {"url": %[1]q},
		"down": {"type": "http", "url": "http://%[2]s/mcp"},
		"off": {"url": %[1]q, "disabled": true},
		"socket": {"type": "ws", "url": %[1]q},
		"absent": {"command": "no-such-program"},
		"reach": {"url": "GATE/mcp"},
		"odd": {"command": "sh", "args": "-c"},
	}}`, up.URL, testenv.FreeAddr(t))
	inEachWay(t, "mcp.json", file, func(t *testing.T, _ *harness.Caddy, client harness.Client, said string) {
		harness.WantText(t, said, "it is disabled", `its type is "ws"`, "no-such-program cannot be run",
			"this gate's own URL", `"args" has a value of the wrong type`)
		if !strings.Contains(said, "sidecar") {
			harness.WantText(t, strings.Join(strings.Fields(said), " "),
				"issue-tracker works, with 2 tools, of which callers get 1", "down does not work", "off is left out")
		}
		client.List(t).WantTools(t, "issue-tracker_get")
		client.Call(t, "issue-tracker_get", `{}`).WantResult(t)
		client.Call(t, "issue-tracker_put", `{}`).WantToolError(t, "ceiling")
	})
}

func TestImportKeepsToolsDisabled(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t,
		harness.Tool("one", "read"), harness.Tool("two", "read"), harness.Tool("put", "write"))
	file := fmt.Sprintf(`
		[mcp_servers.only]
		url = %[1]q
		enabled_tools = ["one", "put"]
		[mcp_servers.but]
		url = %[1]q
		disabled_tools = ["one"]
		[mcp_servers.none]
		url = %[1]q
		enabled_tools = []
		[mcp_servers.off]
		url = %[1]q
		enabled = false`, up.URL)
	inEachWay(t, "config.toml", file, func(t *testing.T, _ *harness.Caddy, client harness.Client, _ string) {
		client.List(t).WantTools(t, "but_two", "only_one")
		for _, tool := range []string{"only_two", "only_put", "but_one", "none_one"} {
			client.Call(t, tool, `{}`).WantToolError(t)
		}
		up.WantRequests(t, "tools/call", 0)
	})
}

func TestImportedValuesStayText(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Tool("get", "read"))
	const text = "{env.PASSPHRASE} {file./etc/hostname} {path} {http.request.host} $PASSPHRASE"
	file := fmt.Sprintf(`// VS Code's
	{"servers": {
		"remote": {"type": "http", "url": %[1]q, "headers": {
			"X-Text": %[2]q, "Authorization": "Bearer ${env:TRACKER_TOKEN}", "X-Api-Key": "${input:api-key}",
		}},
		"local": {"command": %[3]q, "args": ["2026-07-28"], "env": {"TEXT": %[2]q, "WHOLE": "{name}"}},
	}}`, up.URL, text, harness.Build(t, "./tests/programs/stdioserver"))
	inEachWay(t, ".vscode/mcp.json", file, func(t *testing.T, _ *harness.Caddy, client harness.Client, _ string) {
		client.Call(t, "local_environment", `{}`).WantResult(t, "TEXT="+text, "WHOLE={name}")
		up.Forget()
		client.Call(t, "remote_get", `{}`).WantResult(t)
		sent := up.WantRequests(t, "tools/call", 1)[0].HTTP.Header
		harness.WantText(t, sent.Get("X-Text"), text)
		harness.WantText(t, sent.Get("Authorization"), "Bearer from-{env.PASSPHRASE}")
		harness.WantText(t, sent.Get("X-Api-Key"), "typed-in")
	})
}

func TestADraftFromAFileHoldsNoSecret(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Tool("get", "read"))
	c := harness.New(t)
	writeIn(t, c, ".env", "PLAIN=from-the-env-file\n")
	writeIn(t, c, "mcp.json", fmt.Sprintf(`{"mcpServers": {
		"crm": {"url": "%s/mcp?api_key=in-the-query", "headers": {"Authorization": "Bearer in-a-header"}},
		"db": {
			"command": %q, "args": ["2026-07-28"],
			"envFile": ".env", "env": {"DB_TOKEN": "in-the-env", "PGPASS": "sesame-street", "FILTER": "{$PASSPHRASE}"}
		}
	}}`, up.URL, harness.Build(t, "./tests/programs/stdioserver")))
	draft, said := draftFrom(t, c, "mcp.json")
	for name, value := range map[string]string{
		"CRM_SECRET": "in-the-query", "CRM_TOKEN": "in-a-header", "DB_TOKEN": "in-the-env",
		"PLAIN": "from-the-env-file", "DB_FILTER": "{$PASSPHRASE}", "PGPASS": "sesame-street",
	} {
		harness.WantNoText(t, draft+said, value)
		harness.WantText(t, said, "  "+name+" ")
		c.Env = append(c.Env, name+"="+value)
	}

	c.Configure(t, draft)
	c.Start(t)
	client := c.Client(c.Key(t, "ci", "read"))
	client.Call(t, "db_environment", `{}`).WantResult(t, "PLAIN=from-the-env-file", "FILTER={$PASSPHRASE}",
		"PGPASS=[redacted]")
	client.Call(t, "crm_get", `{}`).WantResult(t)
	sent := up.WantRequests(t, "tools/call", 1)[0].HTTP
	harness.WantText(t, sent.RequestURI+sent.Header.Get("Authorization"), "api_key=in-the-queryBearer in-a-header")
}

func TestImportExplainsWhyItStops(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	c.Env = append(c.Env, "HOME="+c.Dir, "CODEX_HOME=")
	writeIn(t, c, ".cursor/mcp.json", `{"mcpServers": {"a": {"command": "sh", "args": ["${env:NOT_SET}"]}}}`)
	writeIn(t, c, ".codex/config.toml", "[mcp_servers.a]\ncommand = 'no-such-program'")
	for flags, advice := range map[string][]string{
		"":                          {"--from .cursor/mcp.json", "--from .codex/config.toml"},
		"--from .cursor/mcp.json":   {"a needs the environment variable NOT_SET"},
		"--from .codex/config.toml": {"no server that can be served", "no-such-program"},
		"--from absent.json":        {"absent.json"},
		"--from x --to " + c.URL:    {"name one"},
		"--from x --env A":          {"drop --header and --env"},
	} {
		_, err := c.Run(append([]string{"mcp", "serve", "--listen", c.Addr}, strings.Fields(flags)...)...)
		harness.WantText(t, fmt.Sprint(err), advice...)
	}

	c.Env = append(c.Env, "REACH_UPSTREAM_TOKEN=abc")
	launchSidecar(t, c, ".codex/config.toml")
	harness.AwaitText(t, c.Process, "REACH_UPSTREAM_TOKEN has no effect beside REACH_SERVERS")
}
