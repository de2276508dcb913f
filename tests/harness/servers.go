package harness

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Helpdesk runs examples/helpdesk, and returns its address.
func Helpdesk(t testing.TB) string {
	t.Helper()
	addr := testenv.FreeAddr(t)
	testenv.Start(t, exec.Command(Build(t, "./examples/helpdesk"), "-listen", addr)).AwaitListening(t, addr)
	return addr
}

// ConformanceServer runs the go-sdk's server for the conformance suite in the
// era of version, and returns its address.
func ConformanceServer(t testing.TB, version string) string {
	t.Helper()
	addr := testenv.FreeAddr(t)
	program := Build(t, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	testenv.Start(t, exec.Command(program, "-http", addr, "-stateless="+strconv.FormatBool(version == Stateless))).AwaitListening(t, addr)
	return addr
}

// ServerEverything runs npm's server-everything, and returns its address.
// transport is streamableHttp or sse.
func ServerEverything(t testing.TB, transport string) string {
	t.Helper()
	addr := testenv.FreeAddr(t)
	_, port, _ := strings.Cut(addr, ":")
	cmd := testenv.NPM(t, "mcp-server-everything", transport)
	// No more than this, since one of its tools prints its environment.
	cmd.Env = []string{"PORT=" + port, "NODE_OPTIONS=--import=./loopback.js"}
	testenv.Start(t, cmd).AwaitListening(t, addr)
	return addr
}

// FreePort returns a loopback port on which nothing listens.
func FreePort(t *testing.T) string {
	_, port, _ := strings.Cut(testenv.FreeAddr(t), ":")
	return port
}
