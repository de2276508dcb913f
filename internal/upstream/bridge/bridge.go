// Package bridge lets clients of either protocol era use a server of either.
// Where the two agree, it stays out of the way.
package bridge

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/httpclient"
	"github.com/caddy-reach/caddy-reach/internal/upstream/mcpclient"
	"github.com/caddy-reach/caddy-reach/internal/upstream/mcpserver"
)

// The names in the ids of the bridge's own sessions.
const downName, upName = "s", "m"

// Bridge is an Upstream for both eras.
type Bridge struct {
	// The server, as it takes each era's requests if it speaks that era.
	modern, legacy upstream.Upstream
	// down serves clients from an older server, and up from a modern one.
	down, up *mcpserver.Server
	links    *mcpclient.Pool
	// oneEra says that there is one process, which is spoken to in one era.
	oneEra bool
	// linked says that every request goes by links.
	linked  bool
	release func()

	era       atomic.Pointer[era]
	probing   chan struct{} // held by the request that probes
	wasModern atomic.Bool
}

func newBridge(modern upstream.Upstream, links *mcpclient.Pool) *Bridge {
	b := &Bridge{modern: modern, links: links, probing: make(chan struct{}, 1), release: func() {}}
	b.down, b.up = mcpserver.New(downName, links), mcpserver.New(upName, modernServer{modern})
	return b
}

// NewHTTP returns the bridge to a Streamable HTTP server.
func NewHTTP(server *httpclient.Server) *Bridge {
	b := newBridge(server, mcpclient.NewPool(mcpclient.Streamable(server)))
	b.legacy, b.release = server, server.Close
	return b
}

// NewPersistent returns the bridge to a server at the end of long-lived connections.
func NewPersistent(kind mcpclient.Connector) *Bridge {
	links := mcpclient.NewPool(kind)
	b := newBridge(links, links)
	b.linked = true
	b.legacy, b.oneEra = b.down, kind.Shared
	if b.oneEra {
		b.up = mcpserver.New(downName, modernServer{links}) // so sessions outlast a restart in the other era
	}
	return b
}

// ToolChanges implements upstream.Watcher.
func (b *Bridge) ToolChanges() uint64 { return b.links.ToolChanges() }

// Close lets go of the server. Requests in progress finish.
func (b *Bridge) Close() {
	b.down.Close()
	b.up.Close()
	b.links.Close()
	b.release()
}

// Send implements upstream.Upstream.
func (b *Bridge) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	err := b.send(ctx, req, sink)
	if wrongEra(err) && req.Stateless() {
		return b.send(ctx, req, sink) // it got no further than the handshake, and the era is asked for again
	}
	return err
}

func (b *Bridge) send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	via, err := b.route(ctx, req)
	if err == nil {
		err = via.Send(ctx, req, sink)
	}
	if err != nil && ctx.Err() == nil && castsDoubt(err) {
		b.era.Store(nil)
	}
	return err
}

func (b *Bridge) route(ctx context.Context, req *upstream.Request) (upstream.Upstream, error) {
	switch known := b.era.Load(); {
	case req.Stateless():
		e, err := b.probe(ctx, req)
		if e.modern {
			return b.modern, nil
		}
		return b.down, err
	case b.oneEra:
		e, err := b.probe(ctx, req)
		if e.modern {
			return b.up, nil
		}
		return b.down, err
	case req.Method() == wire.Initialize:
		return initializer{b}, nil
	case b.up.Owns(req.Session), req.Session == "" && known != nil && known.only:
		return b.up, nil
	}
	return b.legacy, nil
}

// initializer offers initialize to the server, and steps in only if a modern one refuses it.
type initializer struct{ *Bridge }

func (b initializer) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	if e := b.era.Load(); e != nil && e.only && time.Now().Before(e.until) {
		return b.up.Send(ctx, req, sink)
	}
	var head upstream.Head
	var response []byte
	err := upstream.RoundTrip(ctx, b.legacy, req, nil, func(h upstream.Head, r []byte) error {
		head, response = h, bytes.Clone(r)
		return nil
	})
	if err == nil {
		return upstream.Answer(sink, head, response)
	}
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok || refusal.Status >= http.StatusInternalServerError && !errors.Is(err, mcpclient.ErrNotLegacy) {
		return err
	}
	if e := b.era.Load(); e != nil && !e.modern {
		b.era.CompareAndSwap(e, nil) // it may have been upgraded since
	}
	e, _ := b.probe(ctx, req)
	if !e.modern {
		return err
	}
	e.only = true
	b.era.Store(&e)
	return b.up.Send(ctx, req, sink)
}
