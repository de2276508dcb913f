package ratelimit

import (
	"maps"
	"sync"
	"time"
)

// Memory is what one process knows of an endpoint's callers. The zero value is ready to use.
type Memory struct {
	mu      sync.Mutex
	callers map[string]*usage
	sweepAt int // the number of callers at which the idle ones are next dropped
}

// usage is what is known of one caller.
type usage struct {
	reads tally
	// shared is the caller's calls above read, as this process last saw them in the store.
	shared  history
	expires time.Time
}

// with calls use with a caller's usage, which is then kept for at least the time given.
func (m *Memory) with(caller string, keep time.Duration, use func(u *usage, now time.Time)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	u := m.callers[caller]
	if u == nil {
		u = m.add(caller, now)
	}
	u.expires = now.Add(keep)
	use(u, now)
}

func (m *Memory) add(caller string, now time.Time) *usage {
	if m.callers == nil {
		m.callers = map[string]*usage{}
	}
	if len(m.callers) >= m.sweepAt {
		maps.DeleteFunc(m.callers, func(_ string, u *usage) bool { return now.After(u.expires) })
		m.sweepAt = 2*len(m.callers) + 16
	}
	u := new(usage)
	m.callers[caller] = u
	return u
}
