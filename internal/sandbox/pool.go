package sandbox

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// maxQueued is how long a script waits for room in the pool.
	maxQueued = 10 * time.Second
	// maxIdle is how long a worker waits for its caller's next script.
	maxIdle = 5 * time.Minute
	// shares is how many callers it takes to fill the pool.
	shares = 4
)

// Pool runs scripts. It starts a worker when one is needed, and holds nothing while there is none.
type Pool struct {
	slots chan struct{}

	mu      sync.Mutex
	callers map[string]*share
	idle    []*worker // the longest idle first
}

// share is one caller's part of the pool.
type share struct {
	slots   chan struct{}
	scripts int // running or queued
}

// DefaultSize has more workers than cores, since scripts mostly wait for calls.
func DefaultSize() int { return min(max(16, 4*runtime.GOMAXPROCS(0)), 64) }

// NewPool returns a pool that runs size scripts at once.
func NewPool(size int) *Pool {
	return &Pool{slots: make(chan struct{}, size), callers: map[string]*share{}}
}

// acquire waits for a slot in the caller's share, and then for one in the pool.
func (p *Pool) acquire(ctx context.Context, caller string) (release func(), err error) {
	p.mu.Lock()
	s := p.callers[caller]
	if s == nil {
		s = &share{slots: make(chan struct{}, max(1, cap(p.slots)/shares))}
		p.callers[caller] = s
	}
	s.scripts++
	p.mu.Unlock()

	var held []chan struct{}
	release = func() {
		for _, slots := range held {
			<-slots
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		s.scripts--
		if s.scripts == 0 {
			delete(p.callers, caller)
		}
	}

	timeout := time.After(maxQueued)
	for _, slots := range []chan struct{}{s.slots, p.slots} {
		select {
		case slots <- struct{}{}:
			held = append(held, slots)
			continue
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-timeout:
			who := "the server is"
			if slots == s.slots {
				who = "you are"
			}
			err = refusal(fmt.Sprintf("The script was not run: %s at the limit of %d scripts at once, "+
				"and none ended within %v. Try again later.", who, cap(slots), maxQueued))
		}
		release()
		return nil, err
	}
	return release, nil
}

// refusal is an error that is written for the model to read.
type refusal string

func (r refusal) Error() string { return string(r) }

// take returns a worker with a fresh VM.
func (p *Pool) take(ctx context.Context, o owner) (*worker, error) {
	for w := p.reuse(o); w != nil; w = p.reuse(o) {
		if w.ready(ctx) == nil {
			return w, nil
		}
	}
	w, err := startWorker(o)
	if err == nil {
		err = w.ready(ctx)
	}
	return w, err
}

// reuse returns the owner's latest idle worker. If it has none, it makes room for a new one.
func (p *Pool) reuse(o owner) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, w := range slices.Backward(p.idle) {
		if w.owner == o {
			return p.remove(i)
		}
	}
	if len(p.idle) > 0 && len(p.idle)+len(p.slots) > cap(p.slots) {
		p.remove(0).discard()
	}
	return nil
}

func (p *Pool) remove(i int) *worker {
	w := p.idle[i]
	w.expiry.Stop()
	p.idle = slices.Delete(p.idle, i, i+1)
	return w
}

// keep holds a worker for its owner's next script, for up to maxIdle.
func (p *Pool) keep(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	w.expiry = time.AfterFunc(maxIdle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, w); i >= 0 {
			p.remove(i).discard()
		}
	})
}
