package sandbox

import (
	"sync"
	"time"
)

// Clock is the time that a script has left. It stands still only while a person
// is being asked and the script does nothing, so a question buys no computing.
type Clock struct {
	mu     sync.Mutex
	left   time.Duration
	limit  time.Duration
	since  time.Time // when it last began to run, or zero while it stands
	timer  *time.Timer
	pauses int
	idle   bool
}

// NewClock returns the clock for one script.
func NewClock(limit time.Duration) *Clock { return &Clock{left: limit, limit: limit} }

// Pause says that a person is being asked, until resume is called.
func (c *Clock) Pause() (resume func()) {
	c.change(func() { c.pauses++ })
	return func() { c.change(func() { c.pauses-- }) }
}

func (c *Clock) setIdle(idle bool) { c.change(func() { c.idle = idle }) }

func (c *Clock) start(expired func()) (stop func()) {
	c.change(func() { c.timer, c.since = time.AfterFunc(c.left, expired), time.Now() })
	return func() {
		c.change(func() {
			c.timer.Stop()
			c.timer = nil
		})
	}
}

func (c *Clock) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	switch stands := c.idle && c.pauses > 0; {
	case c.timer == nil || stands == c.since.IsZero():
	case stands:
		c.timer.Stop()
		c.left, c.since = c.left-time.Since(c.since), time.Time{}
	default:
		c.since = time.Now()
		c.timer.Reset(c.left)
	}
}
