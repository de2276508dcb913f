package ingress

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// recheckEvery is how soon a stream ends after its token stops being valid.
const recheckEvery = time.Second

// Streams ends the streams that only listen when the rules that admitted them
// no longer hold. Calls in progress are left to finish. The zero value is ready to use.
type Streams struct {
	mu        sync.Mutex
	listeners map[*listener]struct{}
	recheck   *time.Timer
	closed    bool
}

type listener struct {
	admitted func() bool
	end      context.CancelFunc
}

// watch returns a context that ends with Close, or once admitted reports false.
func (s *Streams) watch(ctx context.Context, admitted func() bool) (_ context.Context, done func()) {
	ctx, end := context.WithCancel(ctx)
	l := &listener{admitted, end}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		end()
		return ctx, end
	}
	if s.listeners == nil {
		s.listeners = map[*listener]struct{}{}
	}
	if s.recheck == nil {
		s.recheck = time.AfterFunc(recheckEvery, s.recheckAll)
	}
	s.listeners[l] = struct{}{}
	return ctx, func() {
		end()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, l)
	}
}

func (s *Streams) recheckAll() {
	s.mu.Lock()
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.mu.Unlock()
	for _, l := range listeners {
		if !l.admitted() {
			l.end()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recheck = nil
	if len(s.listeners) > 0 {
		s.recheck = time.AfterFunc(recheckEvery, s.recheckAll)
	}
}

// Close ends the streams that only listen, so that their clients reconnect.
func (s *Streams) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for l := range s.listeners {
		l.end()
	}
}
