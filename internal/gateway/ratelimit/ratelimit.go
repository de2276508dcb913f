// Package ratelimit bounds how many calls each caller makes in a window of time.
//
// Calls above read are counted in the store, so their limits hold across
// replicas and restarts. Reads are counted in memory, and never wait for the
// store. A limit that covers both adds this replica's reads to the shared count.
package ratelimit

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Limit lets each caller make Calls calls at or above Level in any Window.
type Limit struct {
	Calls  int
	Window time.Duration
	Level  policy.Level
}

// Exceeded is the error for a call that is over a limit.
type Exceeded struct {
	Limit
	// Wait is how long it is until the limit has room for the call.
	Wait time.Duration
}

func (e *Exceeded) Error() string {
	return fmt.Sprintf("the rate limit of %d calls in %v at the level %s or above", e.Calls, e.Window, e.Level)
}

// Limiter applies the limits of one endpoint or server. It keeps no state of its own, and
// is safe for concurrent use.
type Limiter struct {
	Limits []Limit
	// Key is the endpoint's URL or the server's ID. Replicas that name the same one share their counts.
	Key string
	// Memory goes with Key. Keep it across config reloads.
	Memory *Memory
	Store  *store.DB
	Logger *slog.Logger

	// endpoint is set in the limiter of a server.
	endpoint *Limiter
}

// ForServer returns the limiter of one of the endpoint's servers. A call must
// be within both the server's own limits and the endpoint's.
func (l *Limiter) ForServer(id string, limits []Limit, memory *Memory) *Limiter {
	return &Limiter{Limits: limits, Key: id, Memory: memory, Store: l.Store, Logger: l.Logger, endpoint: l}
}

func (l *Limiter) covers(level policy.Level) bool {
	return slices.ContainsFunc(l.Limits, func(limit Limit) bool { return level >= limit.Level })
}

// retention is how long a tally matters after its last change.
func (l *Limiter) retention() time.Duration {
	longest := roundLifetime
	for _, limit := range l.Limits {
		longest = max(longest, limit.Window)
	}
	return longest
}

// change alters the tally that a call belongs in, and reports whether it did.
// others are the same caller's calls in the other tally.
type change func(t *tally, others history, now time.Time) (changed bool)

// update applies a change to a caller's tally for a level, with no other change in between.
func (l *Limiter) update(ctx context.Context, caller string, level policy.Level, apply change) error {
	if level == policy.Read {
		l.Memory.with(caller, l.retention(), func(u *usage, now time.Time) {
			u.shared.clamp(now)
			u.reads.Calls.clamp(now)
			apply(&u.reads, u.shared, now)
		})
		return nil
	}

	// If the client could cut this short, nobody would know whether its call was counted.
	ctx = context.WithoutCancel(ctx)
	tallies := store.Table[tally]{Kind: store.AppPrefix + "rate-limit"}
	err := tallies.Update(ctx, l.Store, store.IDOf(l.Key, caller), func(stored *store.Record[tally]) (changed bool) {
		l.Memory.with(caller, l.retention(), func(u *usage, now time.Time) {
			u.reads.Calls.clamp(now)
			clamped := stored.Data.Calls.clamp(now)
			changed = apply(&stored.Data, u.reads.Calls, now) || clamped
			stored.Expires = now.Add(l.retention())
			u.shared = slices.Clone(stored.Data.Calls)
		})
		return changed
	})
	if err != nil {
		l.Logger.Error("the store cannot keep a rate limit's count", "who", caller, "error", err.Error())
	}
	return err
}
