package gate

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"golang.org/x/sync/singleflight"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

const (
	// defaultListAge is how long a list is believed if the upstream gives no TTL.
	defaultListAge = 30 * time.Second
	// maxListAge bounds that time, whatever the TTL.
	maxListAge = 5 * time.Minute

	// maxListings bounds the catalog. Past it, forgetting costs only a list.
	maxListings = 100_000
)

// catalog is what the upstream last said of its tools, to each caller.
type catalog struct {
	changes atomic.Uint64        // list_changed notifications that passed the gate
	watcher upstream.ToolWatcher // or nil
	flights singleflight.Group
	seen    sightings

	mu       sync.RWMutex
	listings map[listKey]*Listing
}

// epoch counts the changes to the upstream's tools. A listing counts only in
// the epoch in which it was asked for.
func (c *catalog) epoch() uint64 {
	if c.watcher == nil {
		return c.changes.Load()
	}
	return c.changes.Load() + c.watcher.ToolChanges()
}

// listKey is all that a list may depend on. A public list has only a version.
type listKey struct {
	caller, identity, session, version string
}

func listKeyOf(req *upstream.Request) listKey {
	return listKey{req.Caller.ID, req.Credential.Identity, req.Session, req.Version}
}

// get returns a whole, fresh listing for the request's caller, or nil.
func (c *catalog) get(req *upstream.Request, now time.Time) *Listing {
	l := c.peek(listKeyOf(req), now)
	if l == nil && req.Modern() {
		l = c.peek(listKey{version: req.Version}, now)
	}
	if l == nil || l.nextCursor() != nil {
		return nil
	}
	return l
}

func (c *catalog) peek(a listKey, now time.Time) *Listing {
	c.mu.RLock()
	l := c.listings[a]
	c.mu.RUnlock()
	if l == nil || !now.Before(l.expires) || l.epoch != c.epoch() {
		return nil
	}
	return l
}

// find returns the called tool, if the caller's listing has it and can still be believed.
func (c *catalog) find(rec *Record, now time.Time) *toolsfilter.Tool {
	req := rec.Request
	l := c.get(req, now)
	if l == nil {
		return nil
	}
	tool := l.called(rec)
	if tool != nil && c.seen.worseSince(tool, l.made) {
		c.drop(req)
		return nil
	}
	return tool
}

// drop forgets every listing that get could return for a request.
func (c *catalog) drop(req *upstream.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listings, listKeyOf(req))
	delete(c.listings, listKey{version: req.Version})
}

// put replaces what is known for the request's caller. l may be nil or unfinished.
func (c *catalog) put(req *upstream.Request, l *Listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := listKeyOf(req)
	delete(c.listings, a)
	if l == nil {
		return
	}
	if l.public && req.Modern() && l.nextCursor() == nil {
		a = listKey{version: req.Version}
	}
	if c.listings == nil {
		c.listings = map[listKey]*Listing{}
		c.sweepLater()
	}
	if len(c.listings) >= maxListings {
		clear(c.listings)
	}
	c.listings[a] = l
}

// sweepLater holds the catalog weakly, or its timer would keep a whole replaced config in memory.
func (c *catalog) sweepLater() {
	held := weak.Make(c)
	time.AfterFunc(defaultListAge, func() {
		if c := held.Value(); c != nil {
			c.sweep()
		}
	})
}

// sweep drops what has expired, and comes back for as long as anything is left.
func (c *catalog) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.listings, func(_ listKey, l *Listing) bool { return now.After(l.expires) })
	if len(c.listings) == 0 {
		c.listings = nil
		return
	}
	c.sweepLater()
}

// forget drops every listing, since a notification does not say whose list changed.
func (c *catalog) forget() { c.changes.Add(1) }
