// Package retrypolicy is one fixed retry policy that never repeats a write.
//
// A read is retried on 408, 429, 502, 503 and 504, and when no answer came.
// Anything else is retried only where it cannot have acted: on 408 and 429, and
// when the connection was never made. Nothing here can be configured.
package retrypolicy

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/caddy-reach/caddy-reach/policy"
)

// Budget is the time in which all attempts start. It is half of the minute
// after which MCP clients commonly give up, so that they hear why a call failed.
const Budget = 30 * time.Second

const (
	// Three attempts outlast a restart; more would pile load on a sick server.
	maxAttempts = 3
	// An attempt with less time than this ahead of it would only be cut off.
	minAttemptTime = time.Second
	// A fault that a retry can cure seldom clears in less than this.
	firstWait = time.Second
	// A person may be watching the call.
	maxWait = 5 * time.Second
	// Callers who were all told the same Retry-After must not return together.
	retryAfterSpread = time.Second
)

// Do calls attempt until it succeeds or the policy says to stop, and returns
// the number of calls and the last one's error. Only a [*Failure] is retried,
// so an attempt that has passed on part of an answer must return something else.
//
// Do never cuts off an attempt. The end of ctx ends the waits between them.
func Do(ctx context.Context, level policy.Level, attempt func() error) (attempts int, err error) {
	start := time.Now()
	err = attempt()
	if err == nil {
		return 1, nil
	}

	deadline := start.Add(Budget)
	if own, ok := ctx.Deadline(); ok && own.Before(deadline) {
		deadline = own
	}
	waits := newWaits()
	attempts = 1
	for {
		var failure *Failure
		if !errors.As(err, &failure) || !failure.retryable(level) {
			return attempts, err
		}
		wait, ok := nextWait(waits, failure.RetryAfter, time.Until(deadline)-minAttemptTime)
		if !ok || !sleep(ctx, wait) {
			return attempts, err
		}
		err = attempt()
		attempts++
	}
}

// newWaits draws each wait from the upper half of 1 s, 2 s and so on. The
// library draws around a midpoint: three quarters, give or take a third of that.
func newWaits() backoff.BackOff {
	return backoff.WithMaxRetries(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstWait*3/4),
		backoff.WithMaxInterval(maxWait*3/4),
		backoff.WithRandomizationFactor(1.0/3),
		backoff.WithMultiplier(2),
	), maxAttempts-1)
}

// nextWait returns the wait before the next attempt, and whether there is one
// that fits in room.
func nextWait(waits backoff.BackOff, retryAfter, room time.Duration) (time.Duration, bool) {
	wait := waits.NextBackOff()
	switch {
	case wait == backoff.Stop:
		return 0, false
	case retryAfter <= 0:
		return wait, wait <= room
	case retryAfter > room:
		// Returning sooner than the server asked would only be refused again.
		return 0, false
	}
	return min(retryAfter+rand.N(retryAfterSpread), room), true //nolint:gosec // jitter is no secret
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
