package store

import (
	"context"
	"errors"
	"math"
)

// errUnchanged rolls back an update that has nothing to store.
var errUnchanged = errors.New("unchanged")

// FullError says that a table has no room for another record with a source.
type FullError struct {
	// Limit is the bound that was reached.
	Limit int
	// Total is true if that is the bound of the whole table, and not of one source.
	Total bool
}

func (*FullError) Error() string { return "there is no room for another record" }

// Update reads a record, lets change alter it, and stores it if change returns
// true. Updates of one record take turns, also between processes. A record that
// is missing or has expired has only its ID.
//
// Update pushes out no record. Past a bound it returns a *FullError.
func (table Table[T]) Update(ctx context.Context, db *DB, id string, change func(*Record[T]) bool) error {
	err := db.write(ctx, func(t *tx) {
		r := table.getLocked(t, id)
		if t.err != nil {
			return
		}
		oldSource := r.Source
		if !change(&r) {
			t.err = errUnchanged
			return
		}
		if r.Source != "" && r.Source != oldSource {
			table.checkRoom(t, r.Source)
		}
		t.exec(`UPDATE mcp_records SET source = $3, data = $4, expires_at = $5 WHERE kind = $1 AND id = $2`,
			table.Kind, id, r.Source, asJSON(&r.Data), millis(r.Expires))
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	if full, ok := errors.AsType[*FullError](err); ok {
		return full
	}
	return err
}

// lockRecord makes other transactions wait for a row until this one ends. Where
// there is no row to lock, it adds an empty one that expires when given.
func (t *tx) lockRecord(kind, id string, expires int64) {
	t.exec(`INSERT INTO mcp_records (kind, id, source, data, expires_at) VALUES ($1, $2, '', 'null', $3)
		ON CONFLICT (kind, id) DO UPDATE SET expires_at = mcp_records.expires_at`, kind, id, expires)
}

func (table Table[T]) getLocked(t *tx, id string) Record[T] {
	t.lockRecord(table.Kind, id, 0)
	if t.err != nil {
		return Record[T]{}
	}
	r, err := table.get(t.ctx, t.sql, id)
	if !errors.Is(err, ErrNotFound) {
		t.err = err
	}
	r.ID = id
	return r
}

// checkRoom fails the transaction if the table can take no more from source.
func (table Table[T]) checkRoom(t *tx, source string) {
	// Without this, two transactions could both take the last place. The row
	// never expires, or the sweep could deadlock with this transaction over it.
	t.lockRecord("lock", table.Kind, math.MaxInt64)
	if t.err != nil {
		return
	}
	type counts struct{ own, total int }
	n, err := one(t.ctx, t.sql, func(n *counts) []any { return []any{&n.own, &n.total} },
		`SELECT COUNT(CASE WHEN source = $2 THEN 1 END), COUNT(*) FROM mcp_records
		WHERE kind = $1 AND source <> '' AND expires_at > $3`, table.Kind, source, now())
	switch {
	case err != nil:
		t.err = err
	case n.own >= table.PerSource:
		t.err = &FullError{Limit: table.PerSource}
	case n.total >= table.Total:
		t.err = &FullError{Limit: table.Total, Total: true}
	}
}
