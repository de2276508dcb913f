package oauthsrv

import (
	"context"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
)

// Records keeps short-lived values in a Store, for whatever else a program's
// replicas must agree on. T is stored as JSON.
type Records[T any] struct {
	Store *Store
	// Kind names the collection.
	Kind string
	// PerOwner and Total bound the values that have an owner. Past a bound, Put removes the oldest.
	PerOwner, Total int
}

func (r Records[T]) table() store.Table[T] {
	return store.Table[T]{Kind: store.AppPrefix + r.Kind, PerSource: r.PerOwner, Total: r.Total}
}

// Put stores a value, in place of any with that id.
func (r Records[T]) Put(ctx context.Context, id, owner string, value T, expires time.Time) error {
	return r.table().Put(ctx, r.Store.db, store.Record[T]{ID: id, Source: owner, Data: value, Expires: expires})
}

// Claim stores a value unless the id is taken, and reports whether it did. No
// bound removes it before it expires.
func (r Records[T]) Claim(ctx context.Context, id string, value T, expires time.Time) (bool, error) {
	return r.table().Claim(ctx, r.Store.db, id, value, expires)
}

// Get returns a value that has not expired.
func (r Records[T]) Get(ctx context.Context, id string) (value T, found bool, err error) {
	return r.table().Find(ctx, r.Store.db, id)
}

// Take is Get that removes the value. Of several who try at once, one finds it.
func (r Records[T]) Take(ctx context.Context, id string) (value T, found bool, err error) {
	return r.table().Take(ctx, r.Store.db, id)
}

// List returns the values that have not expired, the latest first.
func (r Records[T]) List(ctx context.Context, limit int) ([]T, error) {
	values, err := r.table().List(ctx, r.Store.db, limit)
	if values == nil {
		values = []T{} // so that it is encoded as an empty list
	}
	return values, err
}
