package gate

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// RateLimit lets each caller make Calls calls at or above Level in any Window.
type RateLimit struct {
	Calls  int
	Window time.Duration
	Level  policy.Level
}

// limiter keeps the time of each recent call. A token bucket would let twice
// the limit through in one window, which is not what an operator wrote.
type limiter struct {
	limits []RateLimit

	mu      sync.Mutex
	start   time.Time
	calls   map[string][][]time.Duration // by caller and limit, oldest first
	sweepAt int
}

// check refuses a call that is over a limit. With take, it counts one that is not.
func (l *limiter) check(req *upstream.Request, take bool) error {
	if len(l.limits) == 0 || !req.IsCall() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Since(l.start)
	recent := l.of(req.Caller.ID, now)
	var wait time.Duration
	var full RateLimit
	for i, limit := range l.limits {
		expired, _ := slices.BinarySearch(recent[i], now-limit.Window+1)
		recent[i] = recent[i][expired:]
		if req.Decision.Level >= limit.Level && len(recent[i]) >= limit.Calls && recent[i][0]+limit.Window-now > wait {
			wait, full = recent[i][0]+limit.Window-now, limit
		}
	}
	if wait > 0 {
		return req.Refusal(fmt.Sprintf("Refused. You have reached the rate limit of %d calls in %v at the level %s or above.%s%s",
			full.Calls, full.Window, full.Level, nothingSent, tryAgainIn(wholeSeconds(wait))))
	}
	for i, limit := range l.limits {
		if take && req.Decision.Level >= limit.Level {
			recent[i] = append(recent[i], now)
		}
	}
	return nil
}

func (l *limiter) of(caller string, now time.Duration) [][]time.Duration {
	if recent := l.calls[caller]; recent != nil {
		return recent
	}
	if len(l.calls) >= l.sweepAt {
		maps.DeleteFunc(l.calls, func(_ string, recent [][]time.Duration) bool {
			for i, times := range recent {
				if len(times) > 0 && now-times[len(times)-1] < l.limits[i].Window {
					return false
				}
			}
			return true
		})
		l.sweepAt = 2*len(l.calls) + 16
	}
	l.calls[caller] = make([][]time.Duration, len(l.limits))
	return l.calls[caller]
}
