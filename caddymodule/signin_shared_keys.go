package caddymodule

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// storeUsers holds the sites of each loaded config, which its context's Done channel stands for.
var storeUsers = struct {
	sync.Mutex
	byConfig map[<-chan struct{}][]*access
}{byConfig: map[<-chan struct{}][]*access{}}

// checkSharedKeys refuses a config in which one site would encrypt a store
// under a key that another site of that store does not have.
func (a *access) checkSharedKeys(config context.Context) error {
	storeUsers.Lock()
	defer storeUsers.Unlock()
	id := config.Done()
	for _, other := range storeUsers.byConfig[id] {
		if other.dsn == a.dsn && (!a.canRead(other) || !other.canRead(a)) {
			return errors.New("another site uses the same store with a different store_key: " +
				"give both the same keys, or each its own store")
		}
	}
	storeUsers.byConfig[id] = append(storeUsers.byConfig[id], a)
	context.AfterFunc(config, func() {
		storeUsers.Lock()
		defer storeUsers.Unlock()
		delete(storeUsers.byConfig, id)
	})
	return nil
}

// canRead reports whether a can decrypt what writer stores.
func (a *access) canRead(writer *access) bool {
	return len(writer.keys) == 0 || slices.Contains(a.keys, writer.keys[0])
}
