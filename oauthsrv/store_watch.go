package oauthsrv

import (
	"context"
	"time"
)

// every repeats a job, and logs when it starts and stops failing.
func (s *Store) every(ctx context.Context, interval time.Duration, job string, do func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := do(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Error("the store has stopped answering", "job", job, "error", err)
		} else if err == nil && failing {
			s.log.Info("the store answers again", "job", job)
		}
		failing = err != nil
	}
}

// poll makes this process forget whatever was revoked or changed.
func (s *Store) poll(ctx context.Context) error {
	s.mu.Lock()
	seq := s.seq
	asked := time.Since(s.opened)
	s.mu.Unlock()
	changes, err := s.db.Changes(ctx, seq)
	if err != nil {
		return err
	}
	if changes.All || changes.IDs[signingPrefix] {
		s.keys.forget()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if changes.Seq != seq {
		for cache := range s.watchers {
			cache.forget(changes)
		}
	}
	s.seq = changes.Seq
	s.polled.Store(int64(asked))
	return nil
}

// afterWrite returns the error of a write. After one that succeeded, it makes this process see the change at once.
func (s *Store) afterWrite(ctx context.Context, err error) error {
	if err == nil {
		_ = s.poll(ctx) // the write is stored, and the next poll will see it
	}
	return err
}

// current reports whether revocations were read recently enough to trust the cached tokens.
func (s *Store) current(now time.Time) bool {
	return now.Sub(s.opened)-time.Duration(s.polled.Load()) < outageGrace
}

func (s *Store) watch(cache *tokenCache) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[cache] = struct{}{}
}

func (s *Store) unwatch(cache *tokenCache) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, cache)
}
