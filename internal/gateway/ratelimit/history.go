package ratelimit

import (
	"slices"
	"time"

	"github.com/caddy-reach/caddy-reach/policy"
)

const (
	// exactEntries is how long a history gets before neighbouring calls share an entry.
	exactEntries = 256
	// slotsPerWindow sets how near they must be. A call then counts for up to one slot too long.
	slotsPerWindow = 128
)

// history is a caller's recent calls, oldest first. A token bucket would be
// smaller, but lets twice the limit through in one window.
//
// It belongs to no one limit, so the calls still count after a limit is edited.
type history []entry

// entry is one or more calls of one level.
type entry struct {
	At    int64        `json:"at"` // the last of them, in nanoseconds since 1970
	Level policy.Level `json:"level"`
	Calls int          `json:"calls"`
}

func (e entry) age(now time.Time) time.Duration { return time.Duration(now.UnixNano() - e.At) }

func (limit Limit) counts(e entry, now time.Time) bool {
	return e.Level >= limit.Level && e.age(now) < limit.Window
}

// wait returns how long it is until the limit has room for a call, given the calls of two histories.
func (limit Limit) wait(a, b history, now time.Time) time.Duration {
	room := limit.Calls
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[len(b)-1].At > a[len(a)-1].At {
			a, b = b, a
		}
		newest := a[len(a)-1]
		a = a[:len(a)-1]
		if limit.counts(newest, now) {
			room -= newest.Calls
		}
		if room <= 0 {
			return limit.Window - newest.age(now)
		}
	}
	return 0
}

// clamp moves the calls that lie in the future to now, and reports whether there
// were any. Otherwise a clock that was set back would lock the caller out.
func (h history) clamp(now time.Time) (changed bool) {
	for i := len(h) - 1; i >= 0 && h[i].age(now) < 0; i-- {
		h[i].At = now.UnixNano()
		changed = true
	}
	return changed
}

// add returns the history with one more call, and without those that no limit counts any more.
func (h history) add(level policy.Level, limits []Limit, now time.Time) history {
	h = append(h, entry{At: now.UnixNano(), Level: level, Calls: 1})
	if len(h) > exactEntries {
		h.merge(limits, now)
	}
	return slices.DeleteFunc(h, func(e entry) bool {
		return e.Calls == 0 || shortestWindow(e, limits, now) == 0
	})
}

// merge moves each entry's calls to the next entry of its level, if both are in
// one slot. Calls only move forward in time, so no limit lets more through.
func (h history) merge(limits []Limit, now time.Time) {
	var previous [policy.Activate + 1]*entry
	for i := range h {
		e := &h[i]
		if before := previous[e.Level]; before != nil {
			slot := int64(shortestWindow(*e, limits, now) / slotsPerWindow)
			if slot > 0 && before.At/slot == e.At/slot {
				e.Calls += before.Calls
				before.Calls = 0
			}
		}
		previous[e.Level] = e
	}
}

// shortestWindow returns the shortest window among the limits that count an entry, or 0 if none does.
func shortestWindow(e entry, limits []Limit, now time.Time) (shortest time.Duration) {
	for _, limit := range limits {
		if limit.counts(e, now) && (shortest == 0 || limit.Window < shortest) {
			shortest = limit.Window
		}
	}
	return shortest
}

// remove returns the history without a call that was added at the time given.
func (h history) remove(level policy.Level, added time.Time) history {
	// The call may have been merged into a later entry.
	i := slices.IndexFunc(h, func(e entry) bool { return e.Level == level && e.At >= added.UnixNano() })
	if i < 0 {
		return h
	}
	h[i].Calls--
	if h[i].Calls == 0 {
		return slices.Delete(h, i, i+1)
	}
	return h
}
