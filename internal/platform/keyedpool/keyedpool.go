// Package keyedpool keeps things that are costly to make, such as processes, for as
// long as they are in use and a while longer, within limits. A cache would evict
// what is in use, and an ordinary pool has no keys.
package keyedpool

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrClosed is the error of a pool that has been closed.
var ErrClosed = errors.New("the config has been replaced")

// FullError says that a limit is reached, and all that counts towards it is in use.
type FullError struct {
	Limit    int
	PerOwner bool
}

func (e *FullError) Error() string {
	if e.PerOwner {
		return fmt.Sprintf("the limit of %d for each caller is reached", e.Limit)
	}
	return fmt.Sprintf("the limit of %d is reached", e.Limit)
}

// Pool holds a value for each key.
type Pool[K comparable, V any] struct {
	// New must be quick. Drop is called once for each value, when nobody holds it.
	New  func() V
	Drop func(V)
	// Max and MaxPerOwner bound the values. At either limit, the value that has been idle longest is dropped.
	Max, MaxPerOwner int
	// Idle is how long a value that nobody holds is kept.
	Idle time.Duration

	mu      sync.Mutex
	entries map[K]*Lease[K, V]
	owned   map[string]int
	closed  bool
}

// Lease is a value that stays until each Acquire of it has had its Release.
type Lease[K comparable, V any] struct {
	Value V

	pool      *Pool[K, V]
	key       K
	owner     string
	holders   int
	idleSince time.Time
	timer     *time.Timer
	removed   bool
}

// Acquire returns the value for a key, and makes it if there is none.
func (p *Pool[K, V]) Acquire(key K, owner string) (*Lease[K, V], error) {
	p.mu.Lock()
	l, evicted, err := p.acquire(key, owner)
	p.mu.Unlock()
	if evicted != nil {
		p.Drop(evicted.Value)
	}
	return l, err
}

func (p *Pool[K, V]) acquire(key K, owner string) (l, evicted *Lease[K, V], err error) {
	l = p.entries[key]
	if l != nil {
		l.holders++
		return l, nil, nil
	}
	switch {
	case p.closed:
		return nil, nil, ErrClosed
	case p.owned[owner] >= p.MaxPerOwner:
		evicted = p.evict(&owner)
		if evicted == nil {
			return nil, nil, &FullError{Limit: p.MaxPerOwner, PerOwner: true}
		}
	case len(p.entries) >= p.Max:
		evicted = p.evict(nil)
		if evicted == nil {
			return nil, nil, &FullError{Limit: p.Max}
		}
	case p.entries == nil:
		p.entries = map[K]*Lease[K, V]{}
		p.owned = map[string]int{}
	}

	l = &Lease[K, V]{Value: p.New(), pool: p, key: key, owner: owner, holders: 1}
	l.timer = time.AfterFunc(p.Idle, l.expire)
	p.entries[key] = l
	p.owned[owner]++
	return l, evicted, nil
}

// evict removes the value that has been idle longest, of one owner or of all.
func (p *Pool[K, V]) evict(owner *string) (oldest *Lease[K, V]) {
	for _, l := range p.entries {
		ownerMatches := owner == nil || l.owner == *owner
		if l.holders != 0 || !ownerMatches {
			continue
		}
		if oldest == nil || l.idleSince.Before(oldest.idleSince) {
			oldest = l
		}
	}
	if oldest != nil {
		p.remove(oldest)
	}
	return oldest
}

// remove reports whether the caller must drop the value.
func (p *Pool[K, V]) remove(l *Lease[K, V]) bool {
	if l.removed {
		return false
	}
	l.removed = true
	l.timer.Stop()
	delete(p.entries, l.key)
	p.owned[l.owner]--
	if p.owned[l.owner] == 0 {
		delete(p.owned, l.owner)
	}
	return l.holders == 0
}

// update runs change under the lock, and drops the value if it says to.
func (l *Lease[K, V]) update(change func() (drop bool)) {
	l.pool.mu.Lock()
	drop := change()
	l.pool.mu.Unlock()
	if drop {
		l.pool.Drop(l.Value)
	}
}

// Release gives the value back.
func (l *Lease[K, V]) Release() {
	l.update(func() bool {
		l.holders--
		l.idleSince = time.Now()
		return l.removed && l.holders == 0
	})
}

// Retire takes a key's value out of the pool. It is dropped when its holders have released it.
func (p *Pool[K, V]) Retire(key K) {
	p.mu.Lock()
	l := p.entries[key]
	p.mu.Unlock()
	if l != nil {
		l.update(func() bool { return p.remove(l) })
	}
}

func (l *Lease[K, V]) expire() {
	l.update(func() bool {
		left := l.pool.Idle
		if l.holders == 0 {
			left -= time.Since(l.idleSince)
		}
		if left > 0 && !l.removed {
			l.timer.Reset(left)
			return false
		}
		return l.pool.remove(l)
	})
}

// Close retires every value, and returns when the idle ones have been dropped.
func (p *Pool[K, V]) Close() {
	var dropped sync.WaitGroup
	defer dropped.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, l := range p.entries {
		if p.remove(l) {
			dropped.Go(func() { p.Drop(l.Value) })
		}
	}
}
