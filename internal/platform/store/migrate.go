package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

// format is the version in mcp_schema. A build refuses a store whose format is
// above its own, so a migration never raises it.
const format = 1

// firstMigration is recorded by the row in mcp_schema, and later ones by name in mcp_migrations.
const firstMigration = "001_start.sql"

// A migration only adds tables, so that older builds can go on using the store.
// TestMigrationsOnlyAdd has the rules.
//
//go:embed migrations/*.sql
var migrations embed.FS

// appliedMigrations names the migrations that a store has had. It writes nothing.
func (db *DB) appliedMigrations(ctx context.Context, q querier) ([]string, error) {
	tables, err := all(ctx, q, column[string], db.dialect.listTables)
	if err != nil || !slices.Contains(tables, "mcp_schema") {
		return nil, err
	}
	version, err := one(ctx, q, column[int], `SELECT COALESCE(MAX(version), 0) FROM mcp_schema`)
	if err != nil || version == 0 {
		return nil, err
	}
	if version > format {
		return nil, fmt.Errorf("the store has format %d, and this build knows only up to %d: "+
			"run the newer build that wrote it", version, format)
	}
	if !slices.Contains(tables, "mcp_migrations") {
		return []string{firstMigration}, nil
	}
	later, err := all(ctx, q, column[string], `SELECT name FROM mcp_migrations`)
	return append(later, firstMigration), err
}

// pendingMigrations names this build's migrations that are not among those
// applied, in order. Those of a newer build are no obstacle.
func pendingMigrations(applied []string) []string {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // fails only for a malformed pattern
	var pending []string
	for _, file := range files {
		if name := path.Base(file); !slices.Contains(applied, name) {
			pending = append(pending, name)
		}
	}
	return pending
}

func (db *DB) migrate(ctx context.Context) error {
	return db.write(ctx, func(t *tx) {
		if db.dialect.lockSchema != "" {
			t.exec(db.dialect.lockSchema)
		}
		if t.err != nil {
			return
		}
		var applied []string
		applied, t.err = db.appliedMigrations(t.ctx, t.sql)
		for _, name := range pendingMigrations(applied) {
			t.apply(name)
		}
	})
}

func (t *tx) apply(migration string) {
	script, err := migrations.ReadFile("migrations/" + migration)
	if err != nil {
		t.err = err
		return
	}
	t.exec(string(script))
	if migration == firstMigration {
		t.exec(`CREATE TABLE IF NOT EXISTS mcp_schema (version BIGINT PRIMARY KEY)`)
		t.exec(`INSERT INTO mcp_schema VALUES ($1)`, format)
		return
	}
	t.exec(`CREATE TABLE IF NOT EXISTS mcp_migrations (name TEXT PRIMARY KEY)`)
	t.exec(`INSERT INTO mcp_migrations VALUES ($1)`, migration)
}
