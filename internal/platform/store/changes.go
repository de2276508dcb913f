package store

import (
	"context"
	"time"
)

// changeLifetime is far longer than a replica serves without reading the changes.
const changeLifetime = time.Hour

// announce tells every replica to forget what it remembers of these ids.
func (t *tx) announce(ids []string) {
	if len(ids) == 0 {
		return
	}
	t.exec(`UPDATE mcp_counter SET seq = seq + 1`)
	t.exec(`INSERT INTO mcp_changes VALUES ((SELECT seq FROM mcp_counter), $1, $2)`,
		asJSON(&ids), now()+changeLifetime.Milliseconds())
}

// Changes is what was revoked or altered since some point.
type Changes struct {
	// Seq is the point to ask from next time.
	Seq int64
	IDs map[string]bool
	// All means that the log does not reach back that far, or that the database
	// was restored from a backup: anything may have changed.
	All bool
}

// Changes returns what was announced after seq.
func (db *DB) Changes(ctx context.Context, seq int64) (Changes, error) {
	latest, err := one(ctx, db.reader, column[int64], `SELECT seq FROM mcp_counter`)
	if err != nil || latest == seq {
		return Changes{Seq: seq}, err
	}
	batches, err := all(ctx, db.reader, jsonData[[]string],
		`SELECT ids FROM mcp_changes WHERE seq > $1 AND seq <= $2`, seq, latest)
	changes := Changes{Seq: latest, IDs: map[string]bool{}, All: int64(len(batches)) != latest-seq}
	for _, ids := range batches {
		for _, id := range ids {
			changes.IDs[id] = true
		}
	}
	return changes, err
}
