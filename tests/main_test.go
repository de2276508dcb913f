// Package tests checks the product from outside: each test runs the real Caddy
// binary and talks to it as a client or an operator would.
package tests

import (
	"flag"
	"log"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0)))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

const (
	jsonType = "application/json"
	sseType  = "text/event-stream"

	progress    = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`
	listChanged = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
)

// gate is Caddy in front of a scripted upstream, and a client that it admits.
type gate struct {
	harness.Client
	caddy *harness.Caddy
	up    *harness.Upstream
}

// openGate starts a gate with no sign-in, and these lines in its mcp block.
func openGate(t *testing.T, lines ...string) gate {
	t.Helper()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr, append(lines, "sign_in off")...))
	return gate{caddy.Client(""), caddy, up}
}

// keyedGate starts a gate whose client holds key:ana, of the highest level.
func keyedGate(t *testing.T, lines ...string) gate {
	t.Helper()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr, lines...))
	return gate{caddy.Client(caddy.Key(t, "ana", "delete")), caddy, up}
}

// as returns a client that an open gate tells apart from others by name.
func (g gate) as(name string) harness.Client { return g.With("Authorization", "Bearer "+name) }

// annotated returns the definition of a tool with these annotations.
func annotated(name, annotations string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object"},"annotations":{` + annotations + `}}`
}

// callOf returns a call of a tool in the era of sessions.
func callOf(tool string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{}}}`
}

// answerStatus returns an upstream's handler that fails with status. header is a name and a value.
func answerStatus(status int, header ...string) func(*harness.Exchange) {
	return func(x *harness.Exchange) {
		if len(header) == 2 {
			x.W.Header().Set(header[0], header[1])
		}
		x.W.WriteHeader(status)
	}
}

func filler(n int) string { return strings.Repeat("x", n) }

// together runs n subtests at the same moment, and waits for them.
func together(t *testing.T, n int, test func(t *testing.T, i int)) {
	t.Helper()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { t.Run(strconv.Itoa(i), func(t *testing.T) { test(t, i) }) })
	}
	wg.Wait()
}

// dial posts body on a connection that the test controls, and does not wait for an answer.
func (g gate) dial(t *testing.T, body string) net.Conn {
	t.Helper()
	conn := g.connect(t)
	must(t, g.In(harness.Sessions).NewRequest(t, http.MethodPost, strings.NewReader(body)).Write(conn))
	return conn
}

func (g gate) connect(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", g.caddy.Addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
