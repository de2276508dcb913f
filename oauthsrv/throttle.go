package oauthsrv

import (
	"maps"
	"sync"
	"time"
)

// A budget is some wrong guesses at once, and then one in each interval.
type budget struct {
	burst    int
	interval time.Duration
}

var (
	addressBudget = budget{5, time.Minute}
	// siteBudget holds against guessing from many addresses, and so also bounds
	// how many are remembered. One address alone cannot use it up.
	siteBudget = budget{100, 5 * time.Second}
)

// wait is how long until the next guess, for a debt that is paid off at paid.
func (b budget) wait(paid, now time.Time) time.Duration {
	return max(0, max(0, paid.Sub(now))-time.Duration(b.burst-1)*b.interval)
}

func (b budget) charge(paid, now time.Time) time.Time {
	return now.Add(max(0, paid.Sub(now)) + b.interval)
}

// throttle limits guesses at the passphrase. Its zero value is ready.
type throttle struct {
	mu        sync.Mutex
	site      time.Time
	addresses map[string]time.Time
	// owner is where the passphrase was last right. It is spared the site's
	// budget, so that a crowd of guessers does not lock the owner out.
	owner string
}

// try accounts for a guess. If it returns a wait, whether the guess was right must not be revealed.
func (t *throttle) try(address string, right bool) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	wait := addressBudget.wait(t.addresses[address], now)
	if address != t.owner {
		wait = max(wait, siteBudget.wait(t.site, now))
	}
	switch {
	case wait > 0:
	case right:
		t.owner = address
	default:
		if t.addresses == nil {
			t.addresses = map[string]time.Time{}
		}
		maps.DeleteFunc(t.addresses, func(_ string, paid time.Time) bool { return paid.Before(now) })
		t.addresses[address], t.site = addressBudget.charge(t.addresses[address], now), siteBudget.charge(t.site, now)
	}
	return wait
}
