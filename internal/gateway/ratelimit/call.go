package ratelimit

import (
	"context"
	"errors"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Call is one request that a limit applies to.
type Call struct {
	// charges has the server's before the endpoint's. So a call that its server's
	// limit refuses never takes, even for a moment, the room of a call to another.
	charges []*charge
}

// Call returns the request as a call of that level, or nil if no limit applies
// to it. The request's message must still be as the client sent it. A nil
// Limiter has no limits.
func (l *Limiter) Call(req *upstream.Request, level policy.Level) *Call {
	if l == nil || !req.IsCall() {
		return nil
	}
	server := ""
	if l.endpoint != nil {
		server = l.Key
	}

	var charges []*charge
	for _, limiter := range []*Limiter{l, l.endpoint} {
		if limiter != nil && limiter.covers(level) {
			charges = append(charges, limiter.newCharge(req, level, server))
		}
	}
	if charges == nil {
		return nil
	}
	return &Call{charges: charges}
}

// Check returns the error that Count would return now, and counts nothing.
func (c *Call) Check(ctx context.Context) error { return longestWait(ctx, nil, c.charges) }

// Count counts the call, unless it is the next round of one that is already counted.
// The error is an *Exceeded, or else the store's. A call that is refused spends nothing.
func (c *Call) Count(ctx context.Context) error {
	for i, charge := range c.charges {
		if err := charge.count(ctx); err != nil {
			refundAll(ctx, c.charges[:i])
			return longestWait(ctx, err, c.charges[i+1:])
		}
	}
	return nil
}

// Refund undoes Count, for a request that was never sent. If the store fails, the call stays counted.
func (c *Call) Refund(ctx context.Context) { refundAll(ctx, c.charges) }

// Watch returns the sink for the call's answer. If the answer asks for another
// round, that round is noted before the client can send it.
func (c *Call) Watch(ctx context.Context, sink upstream.Sink) upstream.Sink {
	for _, charge := range c.charges {
		sink = charge.watch(ctx, sink)
	}
	return sink
}

func refundAll(ctx context.Context, charges []*charge) {
	for _, charge := range charges {
		charge.refund(ctx)
	}
}

// longestWait returns whichever keeps the call waiting longest: a refusal, which may be nil, or one by the charges.
func longestWait(ctx context.Context, refusal error, charges []*charge) error {
	for _, charge := range charges {
		worst, isLimit := errors.AsType[*Exceeded](refusal)
		if refusal != nil && !isLimit {
			break // the store has failed
		}
		err := charge.check(ctx)
		over, _ := errors.AsType[*Exceeded](err)
		if refusal == nil || over != nil && over.Wait > worst.Wait {
			refusal = err
		}
	}
	return refusal
}
