package sandbox

import (
	"sync"
	"time"
)

// Clock is the time that a script has left. It stops only while a person is being asked
// and the script is idle, so a script cannot gain computing time by asking a question.
type Clock struct {
	mu     sync.Mutex
	left   time.Duration
	limit  time.Duration
	since  time.Time // when it last began to run, or zero while it is stopped
	timer  *time.Timer
	pauses int
	idle   bool
}

// NewClock returns the clock for one script.
func NewClock(limit time.Duration) *Clock { return &Clock{left: limit, limit: limit} }

// Pause marks that a person is being asked, until resume is called.
func (c *Clock) Pause() (resume func()) {
	c.change(func() { c.pauses++ })
	return func() { c.change(func() { c.pauses-- }) }
}

func (c *Clock) setIdle(idle bool) { c.change(func() { c.idle = idle }) }

// start runs the clock, which calls expired when no time is left.
func (c *Clock) start(expired func()) (stop func()) {
	c.change(func() {
		c.timer = time.AfterFunc(c.left, expired)
		c.since = time.Now()
	})
	return func() {
		c.change(func() {
			c.timer.Stop()
			c.timer = nil
		})
	}
}

// change applies an edit under the lock, and then stops or restarts the timer to match.
func (c *Clock) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()

	shouldStop := c.idle && c.pauses > 0
	isStopped := c.since.IsZero()
	if c.timer == nil || shouldStop == isStopped {
		return
	}
	if shouldStop {
		c.timer.Stop()
		c.left -= time.Since(c.since)
		c.since = time.Time{}
		return
	}
	c.since = time.Now()
	c.timer.Reset(c.left)
}
