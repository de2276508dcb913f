package mcpclient

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/caddy-reach/caddy-reach/internal/platform/keyedpool"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const (
	// idleTimeout ends a connection with no request and no listener.
	idleTimeout = 10 * time.Minute
	// A connection that lasted this long was sound, and the backoff starts over.
	soundAfter = 10 * time.Second
	// A longer wait for a restart is the client's to make.
	maxRestartWait = 2 * time.Second
)

// Pool holds the connections to one server. It is the backend that serves
// clients from an older server, and the Upstream of a modern one.
type Pool struct {
	kind        Connector
	slots       keyedpool.Pool[key, *slot]
	toolChanges atomic.Uint64
	// legacy is true once the server has shown that it is not modern.
	legacy, doubted atomic.Bool
}

// key is all that two requests must have in common to share a connection.
type key struct {
	caller, credential     string
	modern                 bool
	revision, capabilities string
	session                string
}

// slot is the place of a connection, which is made again when it has ended.
type slot struct {
	link atomic.Pointer[link]

	turn      chan struct{} // held to open a link; guards the rest
	opened    time.Time
	waits     backoff.BackOff
	notBefore time.Time
	failure   error
}

// NewPool returns a pool. It connects to nothing until it is used.
func NewPool(kind Connector) *Pool {
	p := &Pool{kind: kind}
	p.legacy.Store(kind.LegacyOnly)
	p.slots = keyedpool.Pool[key, *slot]{Max: kind.Max, MaxPerOwner: kind.MaxPerCaller, Idle: idleTimeout, New: newSlot, Drop: func(s *slot) {
		if l := s.link.Load(); l != nil {
			l.close()
		}
	}}
	return p
}

func newSlot() *slot {
	return &slot{turn: make(chan struct{}, 1), waits: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(20*time.Second), backoff.WithMaxElapsedTime(0),
	)}
}

// ToolChanges implements upstream.Watcher.
func (p *Pool) ToolChanges() uint64 { return p.toolChanges.Load() }

// Close ends each connection as soon as nothing is in progress on it.
func (p *Pool) Close() { p.slots.Close() }

func (p *Pool) keyOf(req *upstream.Request) key {
	switch {
	case p.kind.Shared:
		return key{}
	case p.kind.Local:
		return key{caller: req.Caller.ID} // it is sent no credential, so a new one changes nothing
	}
	return key{caller: req.Caller.ID, credential: req.Credential.Identity}
}

// use calls work with the connection for a key, which it opens if need be.
func (p *Pool) use(ctx context.Context, k key, req *upstream.Request, greet func(context.Context, *link) error, work func(*link) error) error {
	held, err := p.slots.Acquire(k, k.caller)
	if err != nil {
		return unavailable("Nothing was sent, since the gate can start no further %s for the upstream: %v. Try again later.", p.kind.Noun, err)
	}
	defer held.Release()
	s := held.Value
	l := s.link.Load()
	if l == nil || l.ctx.Err() != nil {
		l, err = s.reopen(ctx, func() (*link, error) { return open(ctx, &p.kind, &p.toolChanges, req, greet) })
	}
	// A server that only crashes keeps its slot, and with it its backoff.
	if errors.Is(err, errOlder) {
		p.slots.Retire(k)
	}
	if err != nil {
		return err
	}
	return work(l)
}

func (s *slot) reopen(ctx context.Context, open func() (*link, error)) (*link, error) {
	arrived := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch old := s.link.Load(); {
	case old != nil && old.ctx.Err() == nil:
		return old, nil
	case old != nil:
		s.link.Store(nil)
		old.close()
		if time.Since(s.opened) > soundAfter {
			s.waits.Reset()
		}
		s.failure, s.notBefore = NotSent(context.Cause(old.ctx)), s.opened.Add(s.waits.NextBackOff())
	case s.failure != nil && s.opened.After(arrived):
		return nil, s.failure // of the attempt that this request waited for
	}
	wait := time.Until(s.notBefore)
	if wait > maxRestartWait {
		if f, ok := errors.AsType[*retrypolicy.Failure](s.failure); ok {
			return nil, &retrypolicy.Failure{NeverSent: true, Err: f.Err, RetryAfter: wait}
		}
		return nil, s.failure
	}
	if wait > 0 && !pause(ctx, wait) {
		return nil, ctx.Err()
	}
	l, err := open()
	s.opened, s.failure = time.Now(), err
	if err != nil {
		s.notBefore = s.opened.Add(s.waits.NextBackOff())
		return nil, err
	}
	s.link.Store(l)
	return l, nil
}

// pause reports whether the time passed before the context ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
