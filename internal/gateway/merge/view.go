package merge

import (
	"context"
	"sync"
	"time"
)

// view is what the merger knows of the servers for one caller. It routes and
// lists, and stands in for a server that is down. It never decides a call.
type view struct {
	mu    sync.Mutex
	slots map[slotKey]*slot
	// down holds the servers whose tools could not be listed the last time.
	down      map[*server]bool
	listeners map[*listener]bool
	// links are the URIs that servers have given the caller, in two generations.
	links, olderLinks map[link]bool
}

func newView() *view {
	return &view{slots: map[slotKey]*slot{}, down: map[*server]bool{}, listeners: map[*listener]bool{}}
}

type slotKey struct {
	server *server
	method string
	modern bool
}

// slot holds one server's last answer of one kind. The view's mutex guards it.
type slot struct {
	last *snapshot
	// restored is true once the store has been asked for one.
	restored bool
	// overdue counts the fetches that nobody waits for any more.
	overdue int
	// asked is when the last fetch began.
	asked time.Time
	// failed is true if the last fetch failed or was late. It may do so for this caller alone.
	failed bool
}

// slot must be called with the mutex held.
func (v *view) slot(c *client, s *server, k kind) *slot {
	key := slotKey{s, k.method, c.session == nil}
	if v.slots[key] == nil {
		v.slots[key] = new(slot)
	}
	return v.slots[key]
}

// known returns a server's last answer to this caller, or nil. It asks no server.
func (c *client) known(ctx context.Context, v *view, s *server, k kind) *snapshot {
	identity, err := s.Gate.Identity(ctx, c.Request)
	if err != nil {
		return nil
	}
	v.mu.Lock()
	slot := v.slot(c, s, k)
	last, restored := slot.last, slot.restored
	v.mu.Unlock()
	if last != nil && last.identity == identity {
		return last
	}
	if !k.archived || restored && last == nil {
		return nil
	}

	last, asked := c.restore(ctx, s, k, identity)
	v.mu.Lock()
	defer v.mu.Unlock()
	slot.restored = asked && k != description // another caller's handshake may archive one
	if slot.last == nil {
		slot.last = last
	}
	return last
}

func (c *client) failed(v *view, s *server, k kind) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.slot(c, s, k).failed
}

func (c *client) lastAsked(v *view, s *server, k kind) time.Time {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.slot(c, s, k).asked
}

// keep remembers an answer that came by the way.
func (c *client) keep(ctx context.Context, v *view, s *server, k kind, snap *snapshot) {
	v.mu.Lock()
	v.slot(c, s, k).last = snap
	v.mu.Unlock()
	c.save(ctx, s, snap)
}
