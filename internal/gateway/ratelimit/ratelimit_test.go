package ratelimit

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// readLimiter has no store, which reads must never need.
func readLimiter(calls int, window time.Duration) *Limiter {
	return &Limiter{Limits: []Limit{{calls, window, policy.Read}}, Memory: new(Memory)}
}

// read returns a modern client's read. more is further params.
func read(t *testing.T, l *Limiter, caller, more string) *Call {
	t.Helper()
	m, refusal := wire.Parse(wire.Request(wire.NewID(), wire.ToolsCall, []byte(`{"name":"get"`+more+`}`)))
	if refusal != nil {
		t.Fatal(refusal)
	}
	return l.Call(&upstream.Request{Message: m, Version: wire.Modern, Caller: &policy.Caller{ID: caller}}, policy.Read)
}

func TestNoWindowHoldsMoreCallsThanTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := readLimiter(5, time.Minute)
		var passed []time.Time
		for i := range 6000 {
			time.Sleep(time.Duration(i*i%7) * 300 * time.Millisecond)
			_ = read(t, l, fmt.Sprint("other", i), "").Count(t.Context()) // others come and go
			full := len(passed) >= 5 && time.Since(passed[len(passed)-5]) < time.Minute
			err := read(t, l, "ana", "").Count(t.Context())
			if (err != nil) != full {
				t.Fatalf("call %d: %v, with the window full: %v", i, err, full)
			}
			if err == nil {
				passed = append(passed, time.Now())
			}
		}
		if len(l.Memory.callers) > 2500 {
			t.Errorf("%d callers are still remembered", len(l.Memory.callers))
		}
	})
}

func TestHighLimitsHoldInLittleSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := readLimiter(3000, time.Minute)
		l.Limits = append(l.Limits, Limit{80, time.Second, policy.Read})
		var passed []time.Time
		// full reports whether some limit is reached, if its window were longer by some percent.
		full := func(percent int) bool {
			for _, limit := range l.Limits {
				first := len(passed) - limit.Calls
				if first >= 0 && time.Since(passed[first]) < limit.Window+limit.Window/100*time.Duration(percent) {
					return true
				}
			}
			return false
		}
		for i := range 20_000 {
			time.Sleep(time.Duration(i*i%7) * 5 * time.Millisecond)
			err := read(t, l, "ana", "").Count(t.Context())
			if err == nil && full(0) || err != nil && !full(1) {
				t.Fatalf("call %d: %v", i, err)
			}
			if err == nil {
				passed = append(passed, time.Now())
			}
			if entries := len(l.Memory.callers["ana"].reads.Calls); entries > 2*exactEntries {
				t.Fatalf("the history has %d entries", entries)
			}
		}
	})
}

func TestCallsFromTheFutureCountForOneWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := readLimiter(1, time.Minute)
		l.Memory.with("ana", time.Hour, func(u *usage, now time.Time) {
			u.reads.Calls = u.reads.Calls.add(policy.Read, l.Limits, now.Add(24*time.Hour))
		})
		over, ok := errors.AsType[*Exceeded](read(t, l, "ana", "").Count(t.Context()))
		if !ok || over.Wait != time.Minute {
			t.Fatalf("want a wait of a minute, got %#v", over)
		}
		time.Sleep(over.Wait)
		if err := read(t, l, "ana", "").Count(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestRoundsAreFreeOnlySoOftenAndSoLong(t *testing.T) {
	for pause, want := range map[time.Duration]int{time.Second: maxRounds, roundLifetime: 1} {
		synctest.Test(t, func(t *testing.T) {
			l := readLimiter(1, 24*time.Hour)
			again := wire.Result([]byte("1"), wire.InputRequired(nil, []byte(`"again"`)))
			rounds := 0
			for ; rounds < 100; rounds++ {
				call := read(t, l, "ana", `,"requestState":"again"`)
				if call.Count(t.Context()) != nil {
					break
				}
				if err := upstream.Answer(call.Watch(t.Context(), upstream.Discard()), upstream.OK, again); err != nil {
					t.Fatal(err)
				}
				time.Sleep(pause)
			}
			if rounds != want {
				t.Errorf("%v apart, %d rounds passed, want %d", pause, rounds, want)
			}
		})
	}
}
