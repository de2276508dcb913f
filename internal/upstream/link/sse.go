package link

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/caddy-reach/caddy-reach/internal/sse"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/remote"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// A session costs the gate one idle connection.
const maxSessions, maxSessionsPerCaller = 10_000, 64

// SSE returns the kind that speaks the deprecated HTTP+SSE transport.
func SSE(server *remote.Server) Kind {
	return Kind{
		Noun: "session", Max: maxSessions, MaxPerCaller: maxSessionsPerCaller, LegacyOnly: true,
		New: func(life context.Context, inbox Inbox) Transport {
			return &eventSource{server: server, life: life, inbox: inbox}
		},
	}
}

// eventSource gets every message on one stream, and posts to the URL that its first event names.
type eventSource struct {
	server   *remote.Server
	life     context.Context //nolint:containedctx // the connection's
	inbox    Inbox
	endpoint atomic.Pointer[url.URL]
}

var errStreamEnded = &retrypolicy.Failure{Err: upstream.Said("its event stream ended")}

func (e *eventSource) Open(ctx context.Context, req *upstream.Request) error {
	named := make(chan struct{})
	sink := new(upstream.Whole)
	sink.Each = func(p sse.Part, _ *wire.Facts) error {
		switch name, _ := p.Field("event"); {
		case !sink.Head.Stream:
		case string(name) != "endpoint":
			e.inbox.Receive(bytes.Clone(p.Data))
		case e.endpoint.Load() == nil:
			base := e.server.URL()
			endpoint, err := base.Parse(strings.TrimSpace(string(p.Data)))
			if err != nil || endpoint.Scheme != base.Scheme || !strings.EqualFold(endpoint.Host, base.Host) {
				return wire.Errorf(http.StatusBadGateway, wire.CodeInternal, "The upstream wants its messages sent to another host, and the gate never does that.")
			}
			e.endpoint.Store(endpoint)
			close(named)
		}
		return nil
	}
	go func() {
		err := e.server.Send(e.life, onSession(req, upstream.OpenStream, "", ""), sink)
		if err == nil && !sink.Head.Stream {
			err = wire.Errorf(http.StatusBadGateway, wire.CodeInternal,
				"The upstream answered HTTP %d and opened no event stream. If it speaks Streamable HTTP, the operator must drop `sse` from its upstream line.", sink.Head.Status)
		}
		e.inbox.End(cmp.Or[error](err, errStreamEnded))
	}()
	select {
	case <-named:
		return nil
	case <-e.life.Done():
		return context.Cause(e.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *eventSource) Send(ctx context.Context, req *upstream.Request, _ Inbox) error {
	sink := upstream.Discard()
	err := upstream.Follow(func(target *url.URL) (*url.URL, error) {
		if target != nil {
			e.endpoint.Store(e.endpoint.Load().ResolveReference(target))
		}
		endpoint := e.endpoint.Load()
		return endpoint, e.server.SendTo(ctx, endpoint, onSession(req, upstream.Post, "", ""), sink)
	})
	if err == nil && sink.Head.Status >= http.StatusBadRequest {
		rejected(sink.Head.Status, func(failure error) { err = failure }, e.inbox)
	}
	return err
}

func (*eventSource) Close() {}

// onSession returns a request as it goes on a session that the gate holds.
func onSession(req *upstream.Request, op upstream.Op, session, version string) *upstream.Request {
	out := *req
	if out.Op, out.Session, out.Version = op, session, version; op != upstream.Post {
		out.Message = nil
	}
	return &out
}

// rejected fails a message that the server turned away. Servers answer 404 or
// 400 for a session that they have lost: then the connection ends too, and a
// retry gets a new one.
func rejected(status int, fail func(error), connection Inbox) {
	if status != http.StatusNotFound && status != http.StatusBadRequest {
		fail(wire.Errorf(http.StatusBadGateway, wire.CodeInternal, "The upstream turned the request away with HTTP %d %s.", status, http.StatusText(status)))
		return
	}
	lost := &retrypolicy.Failure{Err: upstream.Said(fmt.Sprintf("it answered HTTP %d, and seems to have lost the gate's session", status))}
	fail(NotSent(lost))
	connection.End(lost)
}
