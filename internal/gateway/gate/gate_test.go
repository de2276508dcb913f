package gate

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// lister has one read-only tool, and counts the times that it is listed.
type lister struct {
	hints, padding string
	lists          int
}

func (l *lister) Send(_ context.Context, req *upstream.Request, sink upstream.Sink) error {
	result := `{"content":[]}`
	if req.Method() == wire.ToolsList {
		l.lists++
		result = `{"tools":[{"name":"get","description":"` + l.padding + `","annotations":{"readOnlyHint":true}}]` + l.hints + `}`
	}
	return upstream.Answer(sink, upstream.OK, wire.Result(req.Message.ID, []byte(result)))
}

func newGate(t *testing.T, up upstream.Upstream) *Gate {
	t.Helper()
	p, err := policy.New(policy.Config{})
	if err != nil {
		t.Fatal(err)
	}
	return New(Config{Policy: p, Upstream: up, Logger: slog.New(slog.DiscardHandler)})
}

func call(t *testing.T, g *Gate, caller string) error {
	t.Helper()
	m, refusal := wire.Parse([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get"}}`))
	if refusal != nil {
		t.Fatal(refusal)
	}
	req := &upstream.Request{Message: m, Caller: &policy.Caller{ID: caller, Token: policy.CeilingRead}}
	return g.Send(t.Context(), req, upstream.Discard())
}

func TestHowLongAToolsWordsCount(t *testing.T) {
	for hints, lasts := range map[string]time.Duration{
		``: 30 * time.Second, `,"ttlMs":0`: 30 * time.Second, `,"ttlMs":2000`: 2 * time.Second,
		`,"ttlMs":60000`: time.Minute, `,"ttlMs":86400000`: 5 * time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			up := &lister{hints: hints}
			g := newGate(t, up)
			for _, step := range []struct {
				wait  time.Duration
				lists int
			}{{0, 1}, {lasts - time.Millisecond, 1}, {time.Millisecond, 2}} {
				time.Sleep(step.wait)
				if err := call(t, g, "ana"); err != nil || up.lists != step.lists {
					t.Errorf("with %q: %d lists, want %d; %v", hints, up.lists, step.lists, err)
				}
			}
		})
	}
}

func TestEqualListsShareMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const size, callers = 100_000, 200
	up := &lister{padding: strings.Repeat("x", size)}
	g, before := newGate(t, up), heap()
	for i := range callers {
		if err := call(t, g, fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	if grown := heap() - before; up.lists != callers || grown > size*callers/10 {
		t.Errorf("%d lists of %d bytes take %d", up.lists, size, grown)
	}
	runtime.KeepAlive(g)
}
