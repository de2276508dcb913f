package oauthsrv

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-reach/caddy-reach/oauthsrv/internal/store"
)

const (
	// pollInterval is how soon a revocation by another process takes hold.
	pollInterval = time.Second
	// outageGrace is how long verified tokens are honoured when the database
	// cannot be asked for revocations.
	outageGrace   = time.Minute
	sweepInterval = 10 * time.Minute
)

// ErrUnavailable marks a failure that is not the caller's: answer 503. A 401
// would make clients throw good tokens away.
var ErrUnavailable = store.ErrUnavailable

// ErrNotFound means that there is no such key.
var ErrNotFound = store.ErrNotFound

// StoreConfig says where state is kept.
type StoreConfig struct {
	// DSN is a SQLite file, which is created if need be, or a postgres:// URL.
	DSN string
	// Keys encrypt the secrets that must be read again: signing keys and
	// providers' refresh tokens. The first encrypts; any others are previous
	// keys. Default: no encryption.
	Keys []string
	// Logger hears of outages. Default: slog.Default().
	Logger *slog.Logger
}

// Store holds the state of any number of Servers. Other processes may have the
// same database open. Keep it open across config reloads.
type Store struct {
	db      *store.DB
	log     *slog.Logger
	keys    keyring
	guesses throttle

	opened time.Time
	// polled is when changes were last read, as the time since opened, which
	// does not jump with the clock.
	polled atomic.Int64

	mu       sync.Mutex
	seq      int64
	watchers map[*tokenCache]struct{}

	stop    context.CancelFunc
	running sync.WaitGroup
}

// OpenStore opens the database and migrates it. It refuses a damaged file, and leaves it alone.
func OpenStore(ctx context.Context, cfg StoreConfig) (*Store, error) {
	db, err := store.Open(ctx, cfg.DSN, cfg.Keys)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, log: cmp.Or(cfg.Logger, slog.Default()), keys: keyring{db: db}, opened: time.Now(), watchers: map[*tokenCache]struct{}{}}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { s.every(ctx, pollInterval, "reading revocations", s.poll) })
	s.running.Go(func() { s.every(ctx, sweepInterval, "deleting what has expired", db.Sweep) })
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error {
	s.stop()
	s.running.Wait()
	// Nothing reads revocations any more, so nothing remembered may be trusted.
	s.polled.Store(int64(-outageGrace))
	return s.db.Close()
}

// Secret returns 32 random bytes that are made on first use, and are the same on every replica.
func (s *Store) Secret(ctx context.Context, name string) ([]byte, error) {
	return s.db.Secret(ctx, "secret:"+name, randomBytes())
}

// every repeats a job, and logs when it starts and stops failing.
func (s *Store) every(ctx context.Context, interval time.Duration, job string, do func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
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
	seq, asked := s.seq, time.Since(s.opened)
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

// applied passes on the result of a write, which takes hold here at once.
func (s *Store) applied(ctx context.Context, err error) error {
	if err == nil {
		_ = s.poll(ctx) // the write is stored, and the next poll will see it
	}
	return err
}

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
