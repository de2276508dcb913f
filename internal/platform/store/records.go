package store

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"
)

// AppPrefix starts the Kind of every table that is not the authorization server's own.
const AppPrefix = "app:"

// Table is a kind of expiring record.
type Table[T any] struct {
	Kind string
	// PerSource and Total bound the records that have a source. When Total is
	// reached, Put and Add drop the oldest records of the source that has the most,
	// so that a flood pushes out only its own.
	PerSource, Total int
}

// Record is a row of a Table.
type Record[T any] struct {
	ID string
	// Source is whose limit the record counts against, such as the IP address that
	// registered a client. It is empty for a record that no limit may remove.
	Source  string
	Data    T
	Expires time.Time
}

// IDOf names a thing by its parts, in a fixed length.
func IDOf(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:18])
}

func recordFields[T any](r *Record[T]) []any {
	return []any{&r.ID, &r.Source, asJSON(&r.Data), timeColumn{&r.Expires}}
}

// Put stores a record, replacing any with its id. If that one had no source, neither has this.
func (table Table[T]) Put(ctx context.Context, db *DB, r Record[T]) error {
	return db.write(ctx, func(t *tx) {
		t.exec(`INSERT INTO mcp_records VALUES ($1, $2, $3, $4, $5) ON CONFLICT (kind, id) DO UPDATE
			SET data = excluded.data, expires_at = excluded.expires_at,
				source = CASE WHEN mcp_records.source = '' THEN '' ELSE excluded.source END`,
			table.Kind, r.ID, r.Source, asJSON(&r.Data), millis(r.Expires))
		table.trim(t, r.Source)
	})
}

// Add stores a record, or returns ErrExists.
func (table Table[T]) Add(ctx context.Context, db *DB, r Record[T]) error {
	return db.write(ctx, func(t *tx) {
		t.must(ErrExists, `INSERT INTO mcp_records VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			table.Kind, r.ID, r.Source, asJSON(&r.Data), millis(r.Expires))
		table.trim(t, r.Source)
	})
}

// trim brings the table back within its limits, after source has added a record.
func (table Table[T]) trim(t *tx, source string) {
	if source == "" {
		return
	}
	t.exec(`DELETE FROM mcp_records WHERE kind = $1 AND id IN (SELECT id FROM mcp_records
		WHERE kind = $1 AND source = $2 ORDER BY expires_at DESC LIMIT 100 OFFSET $3)`,
		table.Kind, source, table.PerSource)

	var total int
	if t.err == nil {
		const query = `SELECT COUNT(*) FROM mcp_records WHERE kind = $1 AND source <> ''`
		total, t.err = one(t.ctx, t.sql, column[int], query, table.Kind)
	}
	if total <= table.Total {
		return
	}

	// What has expired and awaits the sweep goes before anything that is live.
	expired := t.exec(`DELETE FROM mcp_records WHERE kind = $1 AND source <> '' AND expires_at <= $2`,
		table.Kind, now())
	excess := total - int(expired) - table.Total
	if excess > 0 {
		const largestSource = `SELECT source FROM mcp_records WHERE kind = $1 AND source <> ''
			GROUP BY source ORDER BY COUNT(*) DESC, MIN(expires_at) LIMIT 1`
		t.exec(`DELETE FROM mcp_records WHERE kind = $1 AND id IN (SELECT id FROM mcp_records
			WHERE kind = $1 AND source = (`+largestSource+`) ORDER BY expires_at LIMIT $2)`,
			table.Kind, excess)
	}
}

// Get returns a record that has not expired.
func (table Table[T]) Get(ctx context.Context, db *DB, id string) (Record[T], error) {
	return table.get(ctx, db.reader, id)
}

func (table Table[T]) get(ctx context.Context, q querier, id string) (Record[T], error) {
	const query = `SELECT id, source, data, expires_at FROM mcp_records WHERE kind = $1 AND id = $2 AND expires_at > $3`
	return one(ctx, q, recordFields[T], query, table.Kind, id, now())
}

// Find returns the data of a record that has not expired, and whether there is one.
func (table Table[T]) Find(ctx context.Context, db *DB, id string) (data T, found bool, err error) {
	record, err := table.Get(ctx, db, id)
	found, err = succeeded(err, ErrNotFound)
	return record.Data, found, err
}

// Take is Find that removes the record. Of several who try at once, one finds it.
func (table Table[T]) Take(ctx context.Context, db *DB, id string) (data T, found bool, err error) {
	data, found, err = table.Find(ctx, db, id)
	if found {
		found, err = succeeded(table.Delete(ctx, db, id), ErrNotFound)
	}
	return data, found, err
}

// Claim stores a record unless the id is taken, and reports whether it did. The
// record has no source, so no bound removes it before it expires.
func (table Table[T]) Claim(ctx context.Context, db *DB, id string, data T, expires time.Time) (bool, error) {
	err := table.Add(ctx, db, Record[T]{ID: id, Data: data, Expires: expires})
	return succeeded(err, ErrExists)
}

// succeeded reports whether err is nil. It passes on any error but the expected one.
func succeeded(err, expected error) (bool, error) {
	if errors.Is(err, expected) {
		return false, nil
	}
	return err == nil, err
}

// Keep removes a record's source, so that no limit can drop it, and makes it last until the given time.
func (table Table[T]) Keep(ctx context.Context, db *DB, id string, until time.Time) error {
	return db.write(ctx, func(t *tx) {
		t.exec(`UPDATE mcp_records SET source = '', expires_at = $3 WHERE kind = $1 AND id = $2`,
			table.Kind, id, millis(until))
	})
}

// Delete removes a record. Of several who try at once, all but one get ErrNotFound.
func (table Table[T]) Delete(ctx context.Context, db *DB, id string) error {
	return db.write(ctx, func(t *tx) {
		t.must(ErrNotFound, `DELETE FROM mcp_records WHERE kind = $1 AND id = $2`, table.Kind, id)
	})
}
