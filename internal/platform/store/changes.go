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
	t.exec(`INSERT INTO mcp_changes VALUES ((SELECT seq FROM mcp_counter), $1, $2)`, asJSON(&ids), now()+changeLifetime.Milliseconds())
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
	batches, err := all(ctx, db.reader, func(ids *[]string) []any { return []any{asJSON(ids)} },
		`SELECT ids FROM mcp_changes WHERE seq > $1 AND seq <= $2`, seq, latest)
	changes := Changes{Seq: latest, IDs: map[string]bool{}, All: int64(len(batches)) != latest-seq}
	for _, ids := range batches {
		for _, id := range ids {
			changes.IDs[id] = true
		}
	}
	return changes, err
}

// Sweep deletes what has expired, in batches, so that other writers get their turn.
func (db *DB) Sweep(ctx context.Context) error {
	const day = 24 * 60 * 60 * 1000
	for _, step := range []struct {
		query  string
		before int64
	}{
		{`DELETE FROM mcp_tokens WHERE hash IN (SELECT hash FROM mcp_tokens WHERE expires_at < $1 LIMIT 1000)`, now()},
		{`DELETE FROM mcp_grants WHERE id IN (SELECT id FROM mcp_grants WHERE expires_at < $1 LIMIT 1000)`, now()},
		// Postgres checks only the outer condition again on a row that an update has just renewed.
		{`DELETE FROM mcp_records WHERE expires_at < $1
			AND (kind, id) IN (SELECT kind, id FROM mcp_records WHERE expires_at < $1 LIMIT 1000)`, now()},
		{`DELETE FROM mcp_changes WHERE expires_at < $1`, now()},
		// An expired key stays listed for a while, which explains why a client stopped working.
		{`DELETE FROM mcp_api_keys WHERE expires_at BETWEEN 1 AND $1`, now() - 30*day},
		{`DELETE FROM mcp_people WHERE id IN (SELECT id FROM mcp_people p WHERE confirmed_at < $1
			AND NOT EXISTS (SELECT 1 FROM mcp_grants WHERE person_id = p.id) LIMIT 1000)`, now() - day},
	} {
		for deleted := int64(1000); deleted >= 1000; {
			if err := db.write(ctx, func(t *tx) { deleted = t.exec(step.query, step.before) }); err != nil {
				return err
			}
		}
	}
	return nil
}
