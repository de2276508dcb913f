package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
)

// The schema's version is the number of these files that have been applied.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (db *DB) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	var version int
	err = db.write(ctx, func(t *tx) {
		if db.lockSchema != "" {
			t.exec(db.lockSchema)
		}
		if t.exec(`CREATE TABLE IF NOT EXISTS mcp_schema (version BIGINT PRIMARY KEY)`); t.err == nil {
			version, t.err = one(t.ctx, t.sql, column[int], `SELECT COALESCE(MAX(version), 0) FROM mcp_schema`)
		}
		for ; version < len(files) && t.err == nil; version++ {
			var script []byte
			script, t.err = migrations.ReadFile(files[version])
			t.exec(string(script))
			t.exec(`INSERT INTO mcp_schema VALUES ($1)`, version+1)
		}
	})
	if err == nil && version > len(files) {
		return fmt.Errorf("the store has format %d, and this build knows only up to %d: run the newer build that wrote it", version, len(files))
	}
	return err
}
