package mcpserver_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
	"github.com/caddy-reach/caddy-reach/internal/upstream/mcpserver"
	"github.com/caddy-reach/caddy-reach/policy"
)

const description = `{"protocolVersion":"2025-06-18","serverInfo":{"name":"notes","version":"1"},` +
	`"capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true},"tasks":{}}}`

// backend is a scripted upstream.Backend. Its tools are named for what they do.
type backend struct {
	// listeners gets each call of Listen.
	listeners chan *listener
	// ended gets the peer of each session that is ended.
	ended chan *upstream.Peer
}

// listener is a call of Listen in progress.
type listener struct {
	upstream.Client
	interest upstream.Interest
	stopped  <-chan struct{}
	fail     chan error
}

func (*backend) Describe(context.Context, *upstream.Peer) ([]byte, error) {
	return []byte(description), nil
}

func (*backend) Call(ctx context.Context, p *upstream.Peer, client upstream.Client) ([]byte, error) {
	switch p.Message.Name {
	case "whoami":
		return p.Info, nil
	case "ask":
		return client.Ask(ctx, "elicitation/create", []byte("{}"))
	case "wait":
		<-ctx.Done()
		return nil, ctx.Err()
	case "log":
		return []byte("{}"), errors.Join(client.Notify(logMessage("debug")), client.Notify(logMessage("error")))
	case "file:///missing":
		return nil, wire.Errorf(200, wire.CodeNoResource, "No such resource.")
	}
	return []byte("{}"), nil
}

func (b *backend) Listen(ctx context.Context, _ *upstream.Peer, interest upstream.Interest, client upstream.Client, ready func()) error {
	l := &listener{Client: client, interest: interest, stopped: ctx.Done(), fail: make(chan error)}
	b.listeners <- l
	ready()
	select {
	case err := <-l.fail:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *backend) End(p *upstream.Peer) { b.ended <- p }

func logMessage(level string) []byte {
	return wire.Request(nil, "notifications/message", []byte(`{"level":"`+level+`"}`))
}

// fixture is a server over a backend. It must be used in a synctest bubble.
type fixture struct {
	*backend
	t      *testing.T
	server *mcpserver.Server
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	b := &backend{listeners: make(chan *listener, 8), ended: make(chan *upstream.Peer, 8)}
	f := &fixture{backend: b, t: t, server: mcpserver.New("s", b)}
	t.Cleanup(f.server.Close)
	return f
}

// send has ana send a request, and returns once the server has done all that it can.
func (f *fixture) send(req *upstream.Request) *answer {
	if req.Caller == nil {
		req.Caller = &policy.Caller{ID: "ana"}
	}
	a := &answer{t: f.t}
	go func() {
		err := f.server.Send(f.t.Context(), req, a)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.done = true
		a.err = err
	}()
	synctest.Wait()
	return a
}

// message returns a request that carries a message with these members.
func (f *fixture) message(session, members string) *upstream.Request {
	f.t.Helper()
	m, err := wire.Parse([]byte(`{"jsonrpc":"2.0",` + members + `}`))
	if err != nil {
		f.t.Fatal(err)
	}
	return &upstream.Request{Message: m, Version: m.Version, Session: session}
}

func (f *fixture) post(session, members string) *answer {
	f.t.Helper()
	return f.send(f.message(session, members))
}

// answer is a sink that keeps what it is sent.
type answer struct {
	t *testing.T

	mu       sync.Mutex
	head     upstream.Head
	messages []string
	done     bool
	err      error
}

func (a *answer) Start(head upstream.Head) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.head = head
	return nil
}

func (a *answer) Write(p sse.Part) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(p.Data) > 0 {
		a.messages = append(a.messages, string(p.Data))
	}
	return nil
}

func (*answer) Flush() error { return nil }

// want checks that there has been one message for each text, and that it has that text.
func (a *answer) want(texts ...string) {
	a.t.Helper()
	synctest.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err != nil || len(a.messages) != len(texts) {
		a.t.Fatalf("got %q and the error %v, want %q", a.messages, a.err, texts)
	}
	for i, text := range texts {
		if !strings.Contains(a.messages[i], text) {
			a.t.Errorf("got %s, want %s in it", a.messages[i], text)
		}
	}
}

func (a *answer) wantRefusal(status, code int) {
	a.t.Helper()
	refusal, ok := errors.AsType[*wire.Error](a.err)
	if !ok || refusal.Status != status || refusal.Code != code {
		a.t.Errorf("got %q and %#v, want HTTP %d with the code %d", a.messages, a.err, status, code)
	}
}

// cannotAsk is in the response to a call whose question the client is not asked.
var cannotAsk = interact.CannotAsk("elicitation/create").Message
