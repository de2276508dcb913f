package oauthsrv

import (
	"context"
	"errors"
	"time"

	"github.com/caddy-reach/caddy-reach/oauthsrv/internal/store"
)

// Records keeps short-lived values in a Store, for whatever else a program's
// replicas must agree on. T is stored as JSON.
type Records[T any] struct {
	Store *Store
	// Kind names the collection.
	Kind string
	// PerOwner and Total bound the values that have an owner. The oldest make room.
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
	if value, found, err = r.Get(ctx, id); found {
		found, err = unless(store.ErrNotFound, r.table().Delete(ctx, r.Store.db, id))
	}
	return value, found, err
}

// List returns the values that have not expired, the latest first.
func (r Records[T]) List(ctx context.Context, limit int) ([]T, error) {
	records, err := r.table().List(ctx, r.Store.db, limit)
	values := make([]T, len(records))
	for i, record := range records {
		values[i] = record.Data
	}
	return values, err
}

func unless(expected, err error) (bool, error) {
	if errors.Is(err, expected) {
		return false, nil
	}
	return err == nil, err
}
