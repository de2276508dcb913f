package fetch

import (
	"context"
	"sync"
	"time"
)

const (
	// maxAge is when a copy is fetched again, and maxStale when it stops being
	// used if that keeps failing.
	maxAge   = 15 * time.Minute
	maxStale = 24 * time.Hour
	// minInterval keeps junk tokens from turning into requests to another server.
	minInterval = 5 * time.Second
)

// Cached is a document of another server, with its last good copy.
type Cached[T any] struct {
	Load func(context.Context) (T, error)
	// Failed, if set, is called for each load that fails.
	Failed func(error)

	mu             sync.Mutex
	value          T
	err            error
	loaded, failed time.Time
	// loading is closed when the load under way ends.
	loading chan struct{}
}

// Get returns the document. It waits for a fetch only if the copy at hand is
// missing or not enough, and fails only if that fetch does.
func (c *Cached[T]) Get(ctx context.Context, enough func(T) bool) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := time.Since(c.loaded)
	usable := age < maxStale && (enough == nil || enough(c.value))
	wanted := !usable || age > maxAge
	tooSoon := min(age, time.Since(c.failed)) < minInterval
	if wanted && !tooSoon && c.loading == nil {
		c.loading = make(chan struct{})
		go c.load(context.WithoutCancel(ctx))
	}
	if usable {
		return c.value, nil
	}
	if loading := c.loading; loading != nil {
		c.mu.Unlock()
		<-loading // bounded by the client's timeout
		c.mu.Lock()
	}
	return c.value, c.err
}

func (c *Cached[T]) load(ctx context.Context) {
	value, err := c.Load(ctx)
	if err != nil && c.Failed != nil {
		c.Failed(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
	if err == nil {
		c.value = value
		c.loaded = time.Now()
	} else {
		c.failed = time.Now()
	}
	close(c.loading)
	c.loading = nil
}
