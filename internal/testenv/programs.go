// Package testenv finds and runs the outside programs that tests need. Where
// one is missing the test is skipped, unless CI is set: then it fails.
// With -short, every test that needs one is skipped.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var nodeIsRecent = sync.OnceValue(func() bool {
	return exec.Command("node", "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() == nil
})

// Node returns a command that runs node in tests/node, beside the npm packages.
func Node(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	node := find(t, "install Node.js 22 or later", "node")
	if !nodeIsRecent() {
		missing(t, node+" is older than Node.js 22")
	}
	dir := filepath.Join(Root(), "tests", "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		missing(t, "the npm packages are not installed: run `make peers`")
	}
	cmd := exec.Command(node, args...)
	cmd.Dir = dir
	// Many tests load the same large packages, which Node then compiles only once.
	cmd.Env = append(os.Environ(), "NODE_COMPILE_CACHE="+filepath.Join(Root(), ".tools", "node-cache"))
	return cmd
}

// NPM returns a command that runs a program of one of the npm packages, such
// as conformance or mcp-server-everything.
func NPM(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	script := filepath.Join(Root(), "tests", "node", "node_modules", ".bin", program)
	return Node(t, append([]string{script}, args...)...)
}

// Chromium returns the path of Chromium or Chrome.
func Chromium(t testing.TB) string {
	t.Helper()
	return find(t, "install Chromium", "chromium", "chromium-browser", "google-chrome",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
}

// FastMCP returns the path of the fastmcp program. The Python that can import
// its library is in the same folder.
func FastMCP(t testing.TB) string {
	t.Helper()
	return find(t, "install fastmcp", "fastmcp")
}

// Slow skips, under -short, a test that has to let much real time pass.
func Slow(t testing.TB, why string) {
	t.Helper()
	if testing.Short() {
		t.Skip(why)
	}
}

func find(t testing.TB, advice string, names ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + names[0])
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, fmt.Sprintf("%s is not on PATH: %s", names[0], advice))
	return ""
}

func missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	t.Skip(why)
}
