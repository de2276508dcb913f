package store

import "context"

// List returns the data of the records that have not expired, the latest first.
func (table Table[T]) List(ctx context.Context, db *DB, limit int) ([]T, error) {
	const query = `SELECT data FROM mcp_records WHERE kind = $1 AND expires_at > $2 ORDER BY expires_at DESC LIMIT $3`
	return all(ctx, db.reader, jsonData[T], query, table.Kind, now(), limit)
}

// ListSourced is List for only the records that have a source.
func (table Table[T]) ListSourced(ctx context.Context, db *DB) ([]T, error) {
	const query = `SELECT data FROM mcp_records
		WHERE kind = $1 AND source <> '' AND expires_at > $2 ORDER BY expires_at DESC`
	return all(ctx, db.reader, jsonData[T], query, table.Kind, now())
}

func jsonData[T any](data *T) []any { return []any{asJSON(data)} }
