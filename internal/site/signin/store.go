package signin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// Store is a site's store, with the config that opened it.
type Store struct {
	*oauthsrv.Store
	// dsn may hold a password.
	dsn  string
	keys []string
}

// InspectStore opens a store for reading. It makes and changes nothing.
func InspectStore(ctx context.Context, cfg oauthsrv.StoreConfig) (*Store, error) {
	opened, err := oauthsrv.InspectStore(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	return &Store{Store: opened, dsn: cfg.DSN, keys: cfg.Keys}, nil
}

// File returns the path of a SQLite store, and "" for one in a database server.
func (s *Store) File() string {
	if strings.Contains(s.dsn, "://") {
		return ""
	}
	return s.dsn
}

// storesInUse holds the stores of each loaded config. A config is known by its context's Done channel.
var storesInUse = struct {
	sync.Mutex
	byConfig map[<-chan struct{}][]*Store
}{byConfig: map[<-chan struct{}][]*Store{}}

// checkSharedKeys refuses a config in which one site would encrypt a store
// under a key that another site of that store does not have.
func (s *Store) checkSharedKeys(config context.Context) error {
	storesInUse.Lock()
	defer storesInUse.Unlock()

	id := config.Done()
	for _, other := range storesInUse.byConfig[id] {
		compatible := s.canRead(other) && other.canRead(s)
		if other.dsn == s.dsn && !compatible {
			return errors.New("another site uses the same store with a different store_key: " +
				"give both the same keys, or each its own store")
		}
	}

	storesInUse.byConfig[id] = append(storesInUse.byConfig[id], s)
	context.AfterFunc(config, func() {
		storesInUse.Lock()
		defer storesInUse.Unlock()
		delete(storesInUse.byConfig, id)
	})
	return nil
}

// canRead reports whether s can decrypt what writer stores.
func (s *Store) canRead(writer *Store) bool {
	return len(writer.keys) == 0 || slices.Contains(s.keys, writer.keys[0])
}
