package status

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/policy"
)

const (
	keptCalls   = 200
	keptMinutes = 60
	// maxName cuts a name that a client made up.
	maxName = 128
)

// Activity is what one server did lately, in a fixed amount of memory. It
// keeps no arguments and no results. The zero Activity is ready for use.
type Activity struct {
	mu sync.Mutex
	// Refusals are kept apart, so that a busy agent does not push them out.
	allowed, refused ring
	minutes          [keptMinutes]minute
	answered, failed time.Time
}

// call is one decision.
type call struct {
	At                time.Time
	Who, Client, Tool string
	Server            string // set only in a report
	Level             policy.Level
	Decision          string
	Outcome           gate.Outcome
	Attempts          int
	Duration          time.Duration
}

func (c call) Refused() bool { return c.Decision != policy.Allowed.String() }

// ring holds the latest calls, and overwrites the oldest.
type ring struct {
	calls [keptCalls]call
	added int
}

func (r *ring) add(c call) {
	r.calls[r.added%keptCalls] = c
	r.added++
}

func (r *ring) all() []call { return r.calls[:min(r.added, keptCalls)] }

// minute counts the calls that ended in one minute. Those that were retried or
// failed are among the allowed.
type minute struct {
	number                            int64
	Allowed, Refused, Retried, Failed int
}

func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

// Add notes a request that was decided.
func (a *Activity) Add(rec *gate.Record) {
	req := rec.Request
	c := call{
		At:       req.Began.Add(rec.Duration),
		Who:      cmp.Or(req.Caller.Email, req.Caller.ID),
		Client:   req.Caller.Client,
		Tool:     req.Method(),
		Level:    req.Decision.Level,
		Decision: rec.Decision(),
		Outcome:  rec.Outcome,
		Attempts: rec.Attempts,
		Duration: rec.Duration,
	}
	if req.Began.IsZero() {
		c.At = time.Now() // it was refused before it came to a gate
	}
	if c.Tool == wire.ToolsCall {
		c.Tool = req.Message.Name
	}
	if len(c.Tool) > maxName {
		c.Tool = strings.Clone(c.Tool[:maxName])
	}
	number := minuteOf(c.At)

	a.mu.Lock()
	defer a.mu.Unlock()
	m := &a.minutes[number%keptMinutes]
	if m.number != number {
		*m = minute{number: number}
	}
	if c.Refused() {
		m.Refused++
		a.refused.add(c)
	} else {
		m.Allowed++
		a.allowed.add(c)
	}
	if c.Attempts > 1 {
		m.Retried++
	}
	switch {
	case c.Outcome == gate.Failed || c.Outcome == gate.Unknown:
		m.Failed++
		a.failed = c.At
	case rec.Reason == gate.NoList:
		a.failed = c.At
	case c.Attempts > 0 && c.Outcome != gate.Cancelled:
		a.answered = c.At
	}
}

// history is an Activity at one moment.
type history struct {
	calls            []call   // newest first
	minutes          []minute // oldest first, up to the current one
	Hour             minute
	Answered, Failed time.Time
}

func (a *Activity) history(now time.Time) history {
	a.mu.Lock()
	h := history{Answered: a.answered, Failed: a.failed}
	h.calls = slices.Concat(a.allowed.all(), a.refused.all())
	minutes := a.minutes
	a.mu.Unlock()

	slices.SortFunc(h.calls, newestFirst)
	for number := minuteOf(now) - keptMinutes + 1; number <= minuteOf(now); number++ {
		m := minutes[number%keptMinutes]
		if m.number != number {
			m = minute{number: number}
		}
		h.minutes = append(h.minutes, m)
		h.Hour.add(m)
	}
	return h
}

// combine returns several histories of one moment as one.
func combine(histories []history) history {
	all := history{minutes: make([]minute, keptMinutes)}
	for _, h := range histories {
		all.calls = append(all.calls, h.calls...)
		all.Hour.add(h.Hour)
		for i, m := range h.minutes {
			all.minutes[i].number = m.number
			all.minutes[i].add(m)
		}
	}
	slices.SortFunc(all.calls, newestFirst)
	return all
}

func newestFirst(a, b call) int { return b.At.Compare(a.At) }

func (m *minute) add(other minute) {
	m.Allowed += other.Allowed
	m.Refused += other.Refused
	m.Retried += other.Retried
	m.Failed += other.Failed
}
