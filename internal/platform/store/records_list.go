package store

import "context"

// List returns the records that have not expired, the latest first.
func (table Table[T]) List(ctx context.Context, db *DB, limit int) ([]Record[T], error) {
	return all(ctx, db.reader, recordFields[T],
		`SELECT id, source, data, expires_at FROM mcp_records WHERE kind = $1 AND expires_at > $2 ORDER BY expires_at DESC LIMIT $3`, table.Kind, now(), limit)
}

// ListSourced is List for only the records that have a source.
func (table Table[T]) ListSourced(ctx context.Context, db *DB) ([]Record[T], error) {
	return all(ctx, db.reader, recordFields[T], `SELECT id, source, data, expires_at FROM mcp_records
		WHERE kind = $1 AND source <> '' AND expires_at > $2 ORDER BY expires_at DESC`, table.Kind, now())
}
