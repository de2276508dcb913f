package oauthsrv

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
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

// ErrNotFound means that there is no such key or secret.
var ErrNotFound = store.ErrNotFound

// StoreConfig says where state is kept.
type StoreConfig struct {
	// DSN is a SQLite file, which is created if need be, or a postgres:// URL.
	DSN string
	// Keys encrypt the secrets that must be read again: signing keys and
	// providers' refresh tokens. The first encrypts; any others are previous
	// keys. Default: no encryption.
	Keys []string
	// Logger is told of outages. Default: slog.Default().
	Logger *slog.Logger
}

// Store holds the state of any number of Servers. Other processes may have the
// same database open. Keep it open across config reloads.
type Store struct {
	dbHolder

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

	// lifecycle is the lock for the steps from inspected to started.
	lifecycle sync.Mutex
	// stop is nil until the store has started.
	stop    context.CancelFunc
	running sync.WaitGroup
}

// dbHolder makes [store.Of] work on a Store.
type dbHolder = store.Holder

// OpenStore is [InspectStore] and then [Store.Start].
func OpenStore(ctx context.Context, cfg StoreConfig) (*Store, error) {
	s, err := InspectStore(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := s.Start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// InspectStore opens the database for reading. It refuses a damaged file, a
// format that is too new and keys that do not fit. It changes nothing, and a
// store that does not exist stays so.
func InspectStore(ctx context.Context, cfg StoreConfig) (*Store, error) {
	db, err := store.Inspect(ctx, cfg.DSN, cfg.Keys)
	if err != nil {
		return nil, err
	}
	return &Store{
		dbHolder: store.Hold(db),
		db:       db,
		log:      cmp.Or(cfg.Logger, slog.Default()),
		keys:     keyring{db: db},
		opened:   time.Now(),
		watchers: map[*tokenCache]struct{}{},
	}, nil
}

// Exists reports whether the store has been created. Until it has, there is nothing to read.
func (s *Store) Exists() bool {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	return s.db.Exists()
}

// CheckWritable reports, without writing, a lack of permission that would make Start fail.
// For a store that is in use, it checks that it still answers and that the keys still fit.
func (s *Store) CheckWritable(ctx context.Context) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	return s.db.CheckWritable(ctx)
}

// Prepare creates and migrates an inspected store, for a program that writes to
// it and serves nobody. Secrets stay under the key that the running servers have.
func (s *Store) Prepare(ctx context.Context) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	return s.db.Prepare(ctx)
}

// Start makes an inspected store ready for a Server. It creates and migrates it,
// brings its secrets under the first key, and starts to follow revocations.
// Once it has succeeded, further calls do nothing.
func (s *Store) Start(ctx context.Context) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.stop != nil {
		return nil
	}
	if err := s.db.Prepare(ctx); err != nil {
		return err
	}
	resealed, err := s.db.Reseal(ctx)
	if err != nil {
		return err
	}
	// Backups hold the signing key in the clear, or under a key that is being given up.
	if slices.ContainsFunc(resealed, func(name string) bool { return strings.HasPrefix(name, signingPrefix) }) {
		if err := s.keys.rotate(ctx); err != nil {
			return err
		}
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.running.Go(func() { s.every(ctx, pollInterval, "reading revocations", s.poll) })
	s.running.Go(func() { s.every(ctx, sweepInterval, "deleting what has expired", s.db.Sweep) })
	return nil
}

// Close closes the database.
func (s *Store) Close() error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.stop != nil {
		s.stop()
	}
	s.running.Wait()
	// Nothing reads revocations any more, so nothing remembered may be trusted.
	s.polled.Store(int64(-outageGrace))
	return s.db.Close()
}

// Secret returns 32 random bytes that are made on first use, and are the same on every replica.
// A store that has only been inspected makes none, and returns ErrNotFound.
func (s *Store) Secret(ctx context.Context, name string) ([]byte, error) {
	return s.db.RandomSecret(ctx, name)
}
