package confirm

import (
	"context"
	"slices"
	"sync"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// maxWaiting bounds the calls of one caller that wait for a person, in each way of asking.
const maxWaiting = 50

// waiter is a call that waits on this replica for its client's answer.
type waiter struct {
	question string
	req      *upstream.Request
	cancel   context.CancelFunc
	answered chan struct{} // holds one
}

// waiting is the waiters, by caller. The zero value is ready to use.
type waiting struct {
	mu      sync.Mutex
	waiters map[string][]*waiter
}

func (ws *waiting) add(w *waiter) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	caller := w.req.Caller.ID
	if len(ws.waiters[caller]) >= maxWaiting {
		return false
	}
	if ws.waiters == nil {
		ws.waiters = map[string][]*waiter{}
	}
	ws.waiters[caller] = append(ws.waiters[caller], w)
	return true
}

func (ws *waiting) remove(w *waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	caller := w.req.Caller.ID
	ws.waiters[caller] = slices.DeleteFunc(ws.waiters[caller], func(o *waiter) bool { return o == w })
	if len(ws.waiters[caller]) == 0 {
		delete(ws.waiters, caller)
	}
}

func (ws *waiting) each(caller string, visit func(*waiter)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.waiters[caller] {
		visit(w)
	}
}
