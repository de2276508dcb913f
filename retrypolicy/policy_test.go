package retrypolicy_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// startTimes fails every attempt with err after it has run for a while, and
// returns when each began. Do must return as soon as the last one ends.
func startTimes(t *testing.T, level policy.Level, runs time.Duration, err error) (starts []time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		begin := time.Now()
		attempts, got := retrypolicy.Do(t.Context(), level, func() error {
			starts = append(starts, time.Since(begin))
			time.Sleep(runs)
			return err
		})
		if attempts != len(starts) || !errors.Is(got, err) {
			t.Errorf("Do = %d, %v; want %d, %v", attempts, got, len(starts), err)
		}
		if idle := time.Since(begin) - starts[len(starts)-1] - runs; idle != 0 {
			t.Errorf("Do waited %v after its last attempt", idle)
		}
	})
	return starts
}

func TestWhatIsRetried(t *testing.T) {
	for level := range policy.Activate + 1 {
		retried := []int{408, 429}
		if level == policy.Read {
			retried = append(retried, 0, 502, 503, 504)
		}
		for status := range 600 {
			want := 1
			if slices.Contains(retried, status) {
				want = 3
			}
			if got := len(startTimes(t, level, 0, &retrypolicy.Failure{Status: status})); got != want {
				t.Errorf("%v, status %d: %d attempts, want %d", level, status, got, want)
			}
		}
		if got := len(startTimes(t, level, 0, fmt.Errorf("wrapped: %w", &retrypolicy.Failure{NeverSent: true}))); got != 3 {
			t.Errorf("%v, never sent: %d attempts, want 3", level, got)
		}
		if got := len(startTimes(t, level, 0, errors.New("503, in words"))); got != 1 {
			t.Errorf("%v, a plain error: %d attempts, want 1", level, got)
		}
	}
}

func TestWaits(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct {
		retryAfter time.Duration
		bounds     [2][2]time.Duration
	}{
		{0, [2][2]time.Duration{{500 * ms, 1000 * ms}, {1000 * ms, 2000 * ms}}},
		{7000 * ms, [2][2]time.Duration{{7000 * ms, 8000 * ms}, {7000 * ms, 8000 * ms}}},
	} {
		var waits [2][]time.Duration
		for range 300 {
			starts := startTimes(t, policy.Write, 0, &retrypolicy.Failure{Status: 429, RetryAfter: tc.retryAfter})
			waits[0], waits[1] = append(waits[0], starts[1]), append(waits[1], starts[2]-starts[1])
		}
		for i, want := range tc.bounds {
			low, high := slices.Min(waits[i]), slices.Max(waits[i])
			if low < want[0] || high > want[1] || high-low < (want[1]-want[0])*3/4 {
				t.Errorf("Retry-After %v: wait %d spans %v to %v, want %v", tc.retryAfter, i+1, low, high, want)
			}
		}
	}
}

func TestBudget(t *testing.T) {
	for _, tc := range []struct {
		name             string
		runs, retryAfter time.Duration
		want             int
	}{
		{"a long attempt is not cut off", time.Hour, 0, 1},
		{"less than a second would be left", 28600 * time.Millisecond, 0, 1},
		{"room for one more", 27 * time.Second, 0, 2},
		{"Retry-After just fits", 0, 29 * time.Second, 2},
		{"Retry-After does not fit", 0, 30 * time.Second, 1},
		{"Retry-After is absurd", 0, math.MaxInt64, 1},
	} {
		starts := startTimes(t, policy.Read, tc.runs, &retrypolicy.Failure{Status: 503, RetryAfter: tc.retryAfter})
		if len(starts) != tc.want || slices.Max(starts) > retrypolicy.Budget-time.Second {
			t.Errorf("%s: attempts began at %v, want %d of them", tc.name, starts, tc.want)
		}
	}
}

func TestCallerWhoLeavesEndsTheRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(100*time.Millisecond, cancel)
		begin, failure := time.Now(), &retrypolicy.Failure{Status: 503}
		attempts, err := retrypolicy.Do(ctx, policy.Read, func() error { return failure })
		if attempts != 1 || !errors.Is(err, failure) || time.Since(begin) != 100*time.Millisecond {
			t.Errorf("Do = %d, %v after %v", attempts, err, time.Since(begin))
		}
	})
}

func TestSuccessAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	if n := testing.AllocsPerRun(100, func() { _, _ = retrypolicy.Do(ctx, policy.Read, func() error { return nil }) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestParseRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "0": 0, "-5": 0, "+5": 0, "1.5": 0, "soon": 0, "99999999999999999999999x": 0,
		"7": 7 * time.Second, "120": 2 * time.Minute,
		"99999999999999999999999":                     math.MaxInt32 * time.Second,
		now.Add(time.Minute).Format(http.TimeFormat):  time.Minute,
		now.Add(-time.Minute).Format(http.TimeFormat): 0,
	} {
		if got := retrypolicy.ParseRetryAfter(value, now); got != want {
			t.Errorf("ParseRetryAfter(%q) = %v, want %v", value, got, want)
		}
	}
}
