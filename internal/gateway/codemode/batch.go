package codemode

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/sandbox/frame"
)

const (
	// quiet is how long every running call must have been asking, for a batch to count as whole.
	quiet = 100 * time.Millisecond
	// maxGather is how long a slow call can keep the others' questions back.
	maxGather = 2 * time.Second
)

// questionBatch gathers the questions of concurrent calls. Each round costs a modern
// client a request, and clients give up after about ten.
type questionBatch struct {
	running, asking atomic.Int32

	mu    sync.Mutex
	whole chan struct{} // of the batch that is gathering, or nil
}

// join counts a call as asking, and returns when its question should be put.
func (b *questionBatch) join(ctx context.Context) {
	b.mu.Lock()
	b.asking.Add(1)
	if b.whole == nil {
		b.whole = make(chan struct{})
		go b.gather()
	}
	whole := b.whole
	b.mu.Unlock()
	select {
	case <-whole:
	case <-ctx.Done():
	}
}

func (b *questionBatch) gather() {
	began := time.Now()
	busy := began
	for b.asking.Load() < frame.MaxAtOnce && time.Since(busy) < quiet && time.Since(began) < maxGather {
		time.Sleep(quiet / 20)
		if b.asking.Load() < b.running.Load() {
			busy = time.Now()
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.whole)
	b.whole = nil
}
