package ratelimit

import (
	"context"
	"slices"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
	"github.com/caddy-reach/caddy-reach/policy"
)

// charge is a call as one limiter counts it.
type charge struct {
	limiter *Limiter
	caller  string
	level   policy.Level
	// server is the ID of the named server that is called, or "".
	server  string
	message *wire.Message
	modern  bool
	// claimedRound is the id of the round that the request says it is, if it says so.
	claimedRound string

	// Once count has let the request through, one of these is set.
	counted time.Time
	round   round
}

func (l *Limiter) newCharge(req *upstream.Request, level policy.Level, server string) *charge {
	m := req.Message
	c := &charge{limiter: l, caller: req.Caller.ID, level: level, server: server, message: m, modern: req.Modern()}
	if c.modern && (m.RequestState != nil || m.InputResponses != nil) {
		c.claimedRound = c.roundID(m.RequestState)
	}
	return c
}

func (c *charge) roundID(requestState []byte) string {
	state, _ := rawjson.String(requestState)
	// With the server in it, a round that one server invites is not free at another.
	arguments := rawjson.Canonical(c.message.Arguments)
	return store.IDOf(c.server+c.message.Method, c.message.Name, string(arguments), state)
}

// check returns the error that count would return now, and counts nothing.
func (c *charge) check(ctx context.Context) error {
	var refusal error
	err := c.update(ctx, func(t *tally, others history, now time.Time) bool {
		if t.findRound(c.claimedRound, now) < 0 {
			refusal = c.exceeded(t.Calls, others, now)
		}
		return false
	})
	if err != nil {
		return err
	}
	return refusal
}

// count counts the call, unless it is the next round of one that is already
// counted. The error is an *Exceeded, or else the store's.
func (c *charge) count(ctx context.Context) error {
	var refusal error
	err := c.update(ctx, func(t *tally, others history, now time.Time) bool {
		// Each round is good once, so a requestState that is made up or replayed counts as a new call.
		if i := t.findRound(c.claimedRound, now); i >= 0 {
			c.round = t.Rounds[i]
			t.Rounds = slices.Delete(t.Rounds, i, i+1)
			return true
		}
		refusal = c.exceeded(t.Calls, others, now)
		if refusal != nil {
			return false
		}
		c.counted = now
		t.Calls = t.Calls.add(c.level, c.limiter.Limits, now)
		return true
	})
	if err != nil {
		return err
	}
	return refusal
}

// exceeded returns the limit that keeps the call waiting longest, or nil if all have room.
func (c *charge) exceeded(calls, others history, now time.Time) error {
	var worst Exceeded
	for _, limit := range c.limiter.Limits {
		if c.level < limit.Level {
			continue
		}
		if wait := limit.wait(calls, others, now); wait > worst.Wait {
			worst = Exceeded{Limit: limit, Wait: wait}
		}
	}
	if worst.Wait == 0 {
		return nil
	}
	return new(worst)
}

// refund undoes count, for a request that was never sent. If the store fails, the call stays counted.
func (c *charge) refund(ctx context.Context) {
	_ = c.update(ctx, func(t *tally, _ history, now time.Time) bool {
		if c.counted.IsZero() {
			t.addRound(c.round, now)
		} else {
			t.Calls = t.Calls.remove(c.level, c.counted)
		}
		return true
	})
}

// watch returns the sink for the call's answer. If the answer asks for another
// round, that round is noted before the client can send it.
func (c *charge) watch(ctx context.Context, sink upstream.Sink) upstream.Sink {
	if !c.modern {
		return sink
	}
	return interact.OnInputRequired(sink, func(response []byte) []byte {
		next := round{ID: c.roundID(rawjson.Get(response, "result", "requestState")), Number: c.round.Number + 1}
		if next.Number >= maxRounds {
			return response
		}
		// If the store fails, the next round counts as a new call.
		_ = c.update(ctx, func(t *tally, _ history, now time.Time) bool {
			next.Expires = now.Add(roundLifetime)
			t.addRound(next, now)
			return true
		})
		return response
	})
}

func (c *charge) update(ctx context.Context, apply change) error {
	return c.limiter.update(ctx, c.caller, c.level, apply)
}
