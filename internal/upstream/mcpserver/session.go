package mcpserver

import (
	"context"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// running is a request in progress, which its client may cancel.
type running struct {
	id     string
	cancel context.CancelCauseFunc
}

// stream is a session's GET stream.
type stream struct {
	client upstream.Client
	stop   context.CancelFunc
}

func newSession() *session {
	s := &session{running: map[*running]struct{}{}, subscriptions: map[string]context.CancelFunc{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

func (s *session) end() { s.stop() }

func (s *session) logLevel() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.level
}

func (s *session) setLogLevel(level string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.level = level
}

// track returns a context that ends if the client cancels the request.
func (s *session) track(ctx context.Context, id []byte) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r := &running{string(id), cancel}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[r] = struct{}{}
	return ctx, func() {
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, r)
	}
}

func (s *session) cancel(id []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for r := range s.running {
		if r.id == string(id) {
			r.cancel(errCancelled)
		}
	}
}

// within returns a context that also ends with the session.
func (s *session) within(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(s.ctx, cancel)
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

// listen serves the session's GET stream. A new one ends the old, since no
// message may go on both.
func (s *session) listen(
	ctx context.Context, backend upstream.Backend, p *upstream.Peer, client upstream.Client,
) error {
	listening, stop := s.within(ctx)
	defer stop()
	mine := &stream{client, stop}
	s.mu.Lock()
	if s.stream != nil {
		s.stream.stop()
	}
	s.stream = mine
	s.mu.Unlock()

	filtered := filteredClient{
		Client:       client,
		capabilities: p.Capabilities,
		minSeverity:  func() int { return upstream.Severity(s.logLevel()) },
	}
	everything := upstream.Interest{Tools: true, Prompts: true, Resources: true, Rest: true}
	err := backend.Listen(listening, p, everything, filtered, func() { _ = interact.Open(client) })
	if listening.Err() != nil && ctx.Err() == nil {
		// The session has ended or has a newer stream, so this one ends with no error.
		return interact.Open(client)
	}
	return err
}
