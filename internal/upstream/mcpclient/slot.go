package mcpclient

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const (
	// healthyAfter is how long a connection must last for the backoff to start over.
	healthyAfter = 10 * time.Second
	// maxRestartWait is the longest that a request waits for a restart. Past it, the client is told when to retry.
	maxRestartWait = 2 * time.Second
)

// slot holds a connection, and opens it again with backoff when it has ended.
type slot struct {
	conn atomic.Pointer[conn]

	opening   chan struct{} // held to open a connection; guards the fields below
	opened    time.Time
	backoff   backoff.BackOff
	notBefore time.Time
	failure   error
}

func newSlot() *slot {
	return &slot{
		opening: make(chan struct{}, 1),
		backoff: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(100*time.Millisecond),
			backoff.WithMultiplier(2),
			backoff.WithMaxInterval(20*time.Second),
			backoff.WithMaxElapsedTime(0),
		),
	}
}

func (s *slot) close() {
	if c := s.conn.Load(); c != nil {
		c.close()
	}
}

// reopen returns an open connection. One request at a time calls open, and those that wait share its outcome.
func (s *slot) reopen(ctx context.Context, open func() (*conn, error)) (*conn, error) {
	arrived := time.Now()
	select {
	case s.opening <- struct{}{}:
		defer func() { <-s.opening }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}

	old := s.conn.Load()
	switch {
	case old != nil && old.ctx.Err() == nil:
		return old, nil
	case old != nil:
		s.discard(old)
	case s.failure != nil && s.opened.After(arrived):
		return nil, s.failure // of the attempt that this request waited for
	}
	if err := s.waitForBackoff(ctx); err != nil {
		return nil, err
	}

	c, err := open()
	s.opened = time.Now()
	s.failure = err
	if err != nil {
		s.notBefore = s.opened.Add(s.backoff.NextBackOff())
		return nil, err
	}
	s.conn.Store(c)
	return c, nil
}

// discard drops a connection that has ended, and sets when the next may be opened.
func (s *slot) discard(ended *conn) {
	s.conn.Store(nil)
	ended.close()
	if time.Since(s.opened) > healthyAfter {
		s.backoff.Reset()
	}
	s.failure = NotSent(context.Cause(ended.ctx))
	s.notBefore = s.opened.Add(s.backoff.NextBackOff())
}

// waitForBackoff waits until the next attempt is due. If that is far off, it returns the last failure at once.
func (s *slot) waitForBackoff(ctx context.Context) error {
	wait := time.Until(s.notBefore)
	if wait > maxRestartWait {
		if failure, ok := errors.AsType[*retrypolicy.Failure](s.failure); ok {
			return &retrypolicy.Failure{NeverSent: true, Err: failure.Err, RetryAfter: wait}
		}
		return s.failure
	}
	if wait > 0 && !pause(ctx, wait) {
		return ctx.Err()
	}
	return nil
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
