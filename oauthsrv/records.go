package oauthsrv

import (
	"context"
	"errors"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
)

// Records keeps short-lived values in a Store, for whatever else a program's
// replicas must agree on. T is stored as JSON.
type Records[T any] struct {
	Store *Store
	// Kind names the collection.
	Kind string
	// PerOwner and Total bound the values that have an owner. Past a bound, Put
	// removes the oldest, and Update refuses.
	PerOwner, Total int
}

func (r Records[T]) table() store.Table[T] {
	return store.Table[T]{Kind: "app:" + r.Kind, PerSource: r.PerOwner, Total: r.Total}
}

// Put stores a value, in place of any with that id.
func (r Records[T]) Put(ctx context.Context, id, owner string, value T, expires time.Time) error {
	return r.table().Put(ctx, r.Store.db, store.Record[T]{ID: id, Source: owner, Data: value, Expires: expires})
}

// Claim stores a value unless the id is taken, and reports whether it did. No
// bound removes it before it expires.
func (r Records[T]) Claim(ctx context.Context, id string, value T, expires time.Time) (bool, error) {
	err := r.table().Add(ctx, r.Store.db, store.Record[T]{ID: id, Data: value, Expires: expires})
	return unless(store.ErrExists, err)
}

// Get returns a value that has not expired.
func (r Records[T]) Get(ctx context.Context, id string) (value T, found bool, err error) {
	record, err := r.table().Get(ctx, r.Store.db, id)
	found, err = unless(store.ErrNotFound, err)
	return record.Data, found, err
}

// Take is Get that removes the value. Of several who try at once, one finds it.
func (r Records[T]) Take(ctx context.Context, id string) (value T, found bool, err error) {
	value, found, err = r.Get(ctx, id)
	if found {
		found, err = unless(store.ErrNotFound, r.table().Delete(ctx, r.Store.db, id))
	}
	return value, found, err
}

// Entry is a value as it is stored.
type Entry[T any] struct {
	Value T
	// Owner is whose bound the value counts against. With none, it counts against no bound.
	Owner   string
	Expires time.Time
}

// FullError says that Update would have passed PerOwner or Total.
type FullError = store.FullError

// Update reads an entry, lets change alter it, and stores it if change returns
// true. An entry that is missing or has expired is the zero Entry. Updates of
// one id take turns on all replicas, so change must be quick, and must not use the Store.
func (r Records[T]) Update(ctx context.Context, id string, change func(*Entry[T]) bool) error {
	return r.table().Update(ctx, r.Store.db, id, func(record *store.Record[T]) bool {
		entry := Entry[T]{Value: record.Data, Owner: record.Source, Expires: record.Expires}
		changed := change(&entry)
		record.Data, record.Source, record.Expires = entry.Value, entry.Owner, entry.Expires
		return changed
	})
}

// List returns the values that have not expired, the latest first.
func (r Records[T]) List(ctx context.Context, limit int) ([]T, error) {
	records, err := r.table().List(ctx, r.Store.db, limit)
	return valuesOf(records), err
}

// ListOwned is List for all the values that have an owner.
func (r Records[T]) ListOwned(ctx context.Context) ([]T, error) {
	records, err := r.table().ListSourced(ctx, r.Store.db)
	return valuesOf(records), err
}

func valuesOf[T any](records []store.Record[T]) []T {
	values := make([]T, len(records))
	for i, record := range records {
		values[i] = record.Data
	}
	return values
}

func unless(expected, err error) (bool, error) {
	if errors.Is(err, expected) {
		return false, nil
	}
	return err == nil, err
}
