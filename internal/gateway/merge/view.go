package merge

import (
	"context"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const (
	// listWait is how long a list waits for a server. It leaves time to answer within 2 s.
	listWait = 1800 * time.Millisecond
	// brief is how long anything waits for a server that was in trouble, or for the store.
	brief = 500 * time.Millisecond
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

// pending is a fetch that a request waits for.
type pending struct {
	done     chan struct{}
	deadline time.Time
	// The view's mutex guards these.
	result *snapshot
	ended  bool
	// abandoned is true if the client was answered without it.
	abandoned bool
}

// gather asks servers at once, and returns the answers that come in time, by
// server index. A late answer is kept, and listeners are told if it is news.
func (c *client) gather(ctx context.Context, v *view, k kind, servers []*server) []*snapshot {
	fetches := make([]*pending, len(servers))
	for i, s := range servers {
		fetches[i] = c.startFetch(ctx, v, s, k, patience(s, k))
	}
	fresh := make([]*snapshot, len(c.servers))
	for i, s := range servers {
		if fetches[i] != nil {
			fresh[s.index] = c.await(ctx, v, s, k, fetches[i])
		}
	}
	return fresh
}

// patience returns how long a request waits for a server.
func patience(s *server, k kind) time.Duration {
	troubled := s.troubled.Load()
	switch {
	case k != description && troubled:
		return brief
	case k != description:
		return listWait
	case troubled:
		return 0
	case s.Local:
		return listWait // only at the very first handshake, when nothing else can tell its instructions
	}
	return brief
}

// startFetch returns nil if the server is still busy with an earlier fetch that was too slow.
func (c *client) startFetch(ctx context.Context, v *view, s *server, k kind, wait time.Duration) *pending {
	v.mu.Lock()
	slot := v.slot(c, s, k)
	busy := slot.overdue > 0
	v.mu.Unlock()
	if busy {
		return nil
	}

	p := &pending{done: make(chan struct{}), deadline: time.Now().Add(wait)}
	own := c.detached()
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), retrypolicy.Budget)
		defer cancel()
		snap, err := own.fetch(ctx, s, k)
		s.troubled.Store(err != nil)
		if snap != nil && k.archived {
			own.save(ctx, s, snap) // first, so that what a client has seen outlasts a restart
		}
		own.finishFetch(v, s, k, p, snap)
	}()
	return p
}

// finishFetch keeps the outcome of a fetch, which is nil if it failed.
func (c *client) finishFetch(v *view, s *server, k kind, p *pending, snap *snapshot) {
	v.mu.Lock()
	defer v.mu.Unlock()
	defer close(p.done)
	slot := v.slot(c, s, k)
	p.result = snap
	p.ended = true
	if p.abandoned {
		slot.overdue--
	}
	if snap == nil {
		if k == toolList {
			v.setDown(s)
		}
		return
	}

	isNews := slot.last == nil || slot.last.sum != snap.sum
	slot.last = snap
	switch {
	case k == toolList && v.down[s]:
		delete(v.down, s)
		v.announce(s, toolList, promptList, resourceList)
	case p.abandoned && isNews && k != description:
		v.announce(s, k)
	}
}

func (c *client) await(ctx context.Context, v *view, s *server, k kind, p *pending) *snapshot {
	timer := time.NewTimer(time.Until(p.deadline))
	defer timer.Stop()
	select {
	case <-p.done:
	case <-ctx.Done():
	case <-timer.C:
	}
	snap, late := c.abandon(v, s, k, p)
	if late && ctx.Err() == nil && k != description {
		s.troubled.Store(true)
	}
	return snap
}

// abandon stops waiting for a fetch, and returns its result if it has one by now.
func (c *client) abandon(v *view, s *server, k kind, p *pending) (snap *snapshot, late bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !p.ended {
		p.abandoned = true
		v.slot(c, s, k).overdue++
	}
	return p.result, !p.ended
}

// refreshLater fetches with nobody waiting.
func (c *client) refreshLater(ctx context.Context, v *view, s *server, k kind) {
	if p := c.startFetch(ctx, v, s, k, 0); p != nil {
		c.abandon(v, s, k, p)
	}
}

// keep remembers an answer that came by the way.
func (c *client) keep(ctx context.Context, v *view, s *server, k kind, snap *snapshot) {
	v.mu.Lock()
	v.slot(c, s, k).last = snap
	v.mu.Unlock()
	c.save(ctx, s, snap)
}
