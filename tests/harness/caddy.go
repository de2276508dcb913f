package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Passphrase is the owner's in a Caddyfile that says `sign_in owner {env.PASSPHRASE}`.
const Passphrase = "seven quiet herons wade upstream"

// Gate returns a Caddyfile with mcp in front of a reverse_proxy to upstream.
// The lines go in the mcp block; with none, this is the two-line config.
func Gate(upstream string, lines ...string) string {
	block := ""
	if len(lines) > 0 {
		block = " {\n" + strings.Join(lines, "\n") + "\n}"
	}
	return fmt.Sprintf("{$URL} {\nmcp {$URL}%s\nreverse_proxy %s\n}\n", block, upstream)
}

// Caddy is a build of cmd/caddy with its own config, data folder and ports.
type Caddy struct {
	// Addr is a free address, and URL is that address with http://. A Caddyfile
	// has them as {$URL} and {$PORT}.
	Addr, URL string
	// Admin is the URL of the admin API.
	Admin string
	// Dir is the working folder. It holds the Caddyfile, and Caddy's data under data/.
	Dir string
	// Env is added to the environment of the server and of commands.
	Env []string
	// Process is the latest run of the server.
	Process *testenv.Process

	// Program is the binary that is run.
	Program string

	earlierLog string
}

// Start runs Caddy on a Caddyfile until the test ends. env holds NAME=value pairs.
func Start(t testing.TB, caddyfile string, env ...string) *Caddy {
	t.Helper()
	c := New(t, env...)
	c.Configure(t, caddyfile)
	c.Start(t)
	return c
}

// New is [Start] in steps: it sets aside ports and folders, and runs nothing.
func New(t testing.TB, env ...string) *Caddy {
	t.Helper()
	addr := testenv.FreeAddr(t)
	admin := testenv.FreeAddr(t)
	dir := t.TempDir()
	_, port, _ := strings.Cut(addr, ":")
	return &Caddy{
		Addr: addr, URL: "http://" + addr, Admin: "http://" + admin, Dir: dir,
		Program: Build(t, "./cmd/caddy"),
		Env: append([]string{
			"URL=http://" + addr, "PORT=" + port, "PASSPHRASE=" + Passphrase, "CADDY_ADMIN=" + admin,
			"XDG_DATA_HOME=" + filepath.Join(dir, "data"), "XDG_CONFIG_HOME=" + filepath.Join(dir, "config"),
			"GORACE=atexit_sleep_ms=0",
		}, env...),
	}
}

// Configure writes the Caddyfile. It adds the global options that keep Caddy on
// loopback and away from the system's trust store.
func (c *Caddy) Configure(t testing.TB, caddyfile string) {
	t.Helper()
	rest, hasGlobals := strings.CutPrefix(strings.TrimSpace(caddyfile), "{\n")
	if !hasGlobals {
		rest = "}\n" + rest
	}
	text := "{\ndefault_bind 127.0.0.1\nskip_install_trust\nauto_https disable_redirects\n" + rest + "\n"
	testenv.Must(t, os.WriteFile(c.Caddyfile(), []byte(text), 0o600))
}

// Caddyfile returns the path of the config.
func (c *Caddy) Caddyfile() string { return filepath.Join(c.Dir, "Caddyfile") }

// Start runs the server, the first time or after [Caddy.Stop] or [Caddy.Kill].
func (c *Caddy) Start(t testing.TB) {
	t.Helper()
	c.Launch(t, "run", "--config", c.Caddyfile())
	c.Process.Await(t, "Caddy to start", func() bool { return strings.Contains(c.Process.Output(), "serving initial configuration") })
}

var crash = regexp.MustCompile(`WARNING: DATA RACE|panic serving|(?m:^(panic|fatal error): )`)

// Launch runs Caddy as a server with any arguments, and does not wait for it.
// The test fails if its log ever shows a data race or a panic.
func (c *Caddy) Launch(t testing.TB, args ...string) {
	t.Helper()
	c.earlierLog = c.Log()
	process := testenv.Start(t, c.Command(args...))
	t.Cleanup(func() {
		process.Kill()
		log := process.Output()
		if at := crash.FindStringIndex(log); at != nil {
			t.Errorf("in Caddy's log:\n%.8000s", log[at[0]:])
		}
	})
	c.Process = process
}

// Stop shuts the server down gracefully.
func (c *Caddy) Stop(t testing.TB) {
	t.Helper()
	c.Process.Stop(t)
}

// Kill ends the server as kill -9 does.
func (c *Caddy) Kill() { c.Process.Kill() }

// Restart stops the server and starts it again, with the same data.
func (c *Caddy) Restart(t testing.TB) {
	t.Helper()
	c.Stop(t)
	c.Start(t)
}

// Reload loads another Caddyfile, or the same one afresh, into the running server.
func (c *Caddy) Reload(t testing.TB, caddyfile string) {
	t.Helper()
	c.Configure(t, caddyfile)
	_, err := c.Run("reload", "--force", "--config", c.Caddyfile())
	testenv.Must(t, err)
}

// Command returns `caddy args…` in the server's folder and environment.
func (c *Caddy) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.Program, args...)
	cmd.Dir = c.Dir
	cmd.Env = append(os.Environ(), c.Env...)
	return cmd
}

// Run runs `caddy args…` and returns its standard output. An error includes
// its standard error.
func (c *Caddy) Run(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := c.Command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("caddy %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), err
}

// MCP runs `caddy mcp args… --config Caddyfile`, which must succeed, and
// returns its standard output.
func (c *Caddy) MCP(t testing.TB, args ...string) string {
	t.Helper()
	out, err := c.Run(append(append([]string{"mcp"}, args...), "--config", c.Caddyfile())...)
	testenv.Must(t, err)
	return out
}

// Key creates an API key. flags are further flags of `caddy mcp keys create`.
func (c *Caddy) Key(t testing.TB, name, ceiling string, flags ...string) string {
	t.Helper()
	return strings.TrimSpace(c.MCP(t, append([]string{"keys", "create", name, "--ceiling", ceiling}, flags...)...))
}

// Client returns a client of /mcp that sends token, unless it is empty.
func (c *Caddy) Client(token string) Client {
	return Client{URL: c.URL + "/mcp", Token: token, Version: Stateless}
}

// Serve runs `caddy mcp serve` with further flags, and waits until it has printed its instructions.
func Serve(t *testing.T, caddy *Caddy, flags ...string) {
	t.Helper()
	caddy.Launch(t, append([]string{"mcp", "serve", "--listen", caddy.Addr}, flags...)...)
	caddy.Process.Await(t, "the instructions", func() bool { return strings.Contains(caddy.Process.Output(), "Cursor") })
}
