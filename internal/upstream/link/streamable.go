package link

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/sse"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// reconnectWait spaces the reopening of a stream that the server has closed.
const reconnectWait = time.Second

// Streamable returns the kind that holds sessions with an older Streamable HTTP server.
func Streamable(server upstream.Upstream) Kind {
	return Kind{
		Noun: "session", Max: maxSessions, MaxPerCaller: maxSessionsPerCaller,
		New: func(life context.Context, inbox Inbox) Transport {
			return &session{server: server, life: life, inbox: inbox}
		},
	}
}

type session struct {
	server upstream.Upstream
	life   context.Context //nolint:containedctx // the connection's
	inbox  Inbox
	first  *upstream.Request

	mu          sync.Mutex
	id, version string
}

func (s *session) Open(_ context.Context, req *upstream.Request) error {
	s.first = req
	return nil
}

func (s *session) request(req *upstream.Request, op upstream.Op) *upstream.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return onSession(req, op, s.id, s.version)
}

// agreed opens the stream for the server's own messages, before it can send any.
func (s *session) agreed(version string) {
	s.mu.Lock()
	s.version = version
	s.mu.Unlock()
	if s.request(s.first, upstream.OpenStream).Session == "" {
		return // a server with no sessions has nobody to address
	}
	opened := make(chan struct{})
	signal := sync.OnceFunc(func() { close(opened) })
	go func() {
		defer signal()
		sink := &upstream.Whole{Started: signal, Each: func(p sse.Part, _ *wire.Facts) error {
			s.inbox.Receive(bytes.Clone(p.Data))
			return nil
		}}
		// A server that offers no stream says so by its status. One that is away is asked again.
		for s.stream(s.life, s.first, sink) != nil || sink.Head.Stream {
			if !pause(s.life) {
				return
			}
		}
	}()
	select {
	case <-opened:
	case <-time.After(reconnectWait): // some send their head only with their first event
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(reconnectWait):
		return true
	}
}

// stream opens a GET stream, which resumes where sink left off.
func (s *session) stream(ctx context.Context, req *upstream.Request, sink *upstream.Whole) error {
	get := s.request(req, upstream.OpenStream)
	get.LastEventID = sink.LastEventID
	err := s.server.Send(ctx, get, sink)
	if err == nil && sink.Head.Status == http.StatusNotFound && get.LastEventID != "" {
		s.inbox.End(errStreamEnded)
	}
	return err
}

func (s *session) Send(ctx context.Context, req *upstream.Request, reply Inbox) error {
	req = s.request(req, upstream.Post)
	if reply != nil {
		// The answer is read to its end even once the response is in, which keeps the connection.
		reading, stop := context.WithCancel(context.WithoutCancel(ctx))
		unlink := context.AfterFunc(ctx, func() { time.AfterFunc(reconnectWait, stop) })
		go func() {
			defer stop()
			defer unlink()
			s.exchange(reading, req, reply)
		}()
		return nil
	}
	sink := upstream.Discard()
	err := s.server.Send(ctx, req, sink)
	if err == nil && sink.Head.Status >= http.StatusBadRequest {
		rejected(sink.Head.Status, func(failure error) { err = failure }, s.inbox)
	}
	return err
}

// exchange posts a request, and passes its answer to reply.
func (s *session) exchange(ctx context.Context, req *upstream.Request, reply Inbox) {
	answered := false
	sink := new(upstream.Whole)
	sink.Started = func() {
		if req.Method() == wire.Initialize {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.id = sink.Head.Session
		}
	}
	sink.Each = func(p sse.Part, facts *wire.Facts) error {
		if sink.Head.Status < http.StatusBadRequest || !lostSession(req, sink.Head.Status, wire.ErrorOf(0, p.Data)) {
			answered = reply.Receive(bytes.Clone(p.Data)) && facts.Response() || answered
		}
		return nil
	}
	err := s.server.Send(ctx, req, sink)
	switch status := sink.Head.Status; {
	case answered || err == nil && status == http.StatusAccepted: // the response will come on the GET stream
		return
	case err == nil && status >= http.StatusBadRequest && req.Session == "":
		reply.End(wire.Errorf(http.StatusBadGateway, wire.CodeInternal, "The upstream answered HTTP %d %s. The operator must check its URL.", status, http.StatusText(status)))
		return
	case err == nil && status >= http.StatusBadRequest:
		rejected(status, reply.End, s.inbox)
		return
	}
	// A server may close the stream of a long call, and expect to be asked for the rest.
	for err == nil && !answered && sink.Head.Stream && sink.LastEventID != "" && pause(ctx) {
		if s.stream(ctx, req, sink) != nil {
			break
		}
	}
	if err == nil {
		err = &retrypolicy.Failure{Err: upstream.ErrNoResponse}
	}
	reply.End(err)
}

// lostSession reports whether an error is about the session and not the request.
// Servers that answer 400 for that give it a code of their own.
func lostSession(req *upstream.Request, status int, said *wire.Error) bool {
	return req.Session != "" && (status == http.StatusNotFound || said == nil || said.Code > wire.CodeInvalidRequest)
}

func (s *session) Close() {
	if end := s.request(s.first, upstream.EndSession); end.Session != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.life), reconnectWait)
		defer cancel()
		_ = s.server.Send(ctx, end, upstream.Discard()) // else it expires there
	}
}
