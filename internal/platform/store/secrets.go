package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

// Secret is a value that must be read again, such as a signing key.
type Secret struct {
	Name    string
	Value   []byte
	Created time.Time
}

// Secrets returns the secrets whose names start with prefix, newest first.
func (db *DB) Secrets(ctx context.Context, prefix string) ([]Secret, error) {
	const query = `SELECT name, sealed, created_at FROM mcp_secrets
		WHERE substr(name, 1, $1) = $2 ORDER BY created_at DESC, name DESC`
	fields := func(s *Secret) []any { return []any{&s.Name, &s.Value, timeColumn{&s.Created}} }
	list, err := all(ctx, db.reader, fields, query, len(prefix), prefix)
	for i, secret := range list {
		list[i].Value, _, err = db.sealer.open(secret.Name, string(secret.Value))
		if err != nil {
			return nil, classify(err)
		}
	}
	return list, err
}

// AddSecret stores a secret unless one has the name. changed is optional: it is the
// prefix of the secrets that this one supersedes, and is announced to every replica.
func (db *DB) AddSecret(ctx context.Context, name string, value []byte, changed ...string) error {
	return db.write(ctx, func(t *tx) {
		t.announce(changed)
		at := now()
		for _, prefix := range changed {
			// It must be the newest of its kind, even if the clock has been set back.
			t.exec(`UPDATE mcp_secrets SET created_at = $3 WHERE substr(name, 1, $1) = $2 AND created_at > $3`,
				len(prefix), prefix, at-1)
		}
		t.exec(`INSERT INTO mcp_secrets VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			name, db.sealer.seal(name, value), at)
	})
}

// Secret returns the secret with this name, which is fresh if there was none.
// Before Prepare, one that is missing is ErrNotFound.
func (db *DB) Secret(ctx context.Context, name string, fresh []byte) ([]byte, error) {
	if !db.Exists() {
		return nil, ErrNotFound
	}
	const query = `SELECT sealed FROM mcp_secrets WHERE name = $1`
	sealed, err := one(ctx, db.reader, column[string], query, name)
	if errors.Is(err, ErrNotFound) && db.writer != nil {
		err = db.AddSecret(ctx, name, fresh)
		if err == nil {
			sealed, err = one(ctx, db.reader, column[string], query, name)
		}
	}
	if err != nil {
		return nil, err
	}
	value, _, err := db.sealer.open(name, sealed)
	return value, classify(err)
}

// RandomSecret returns 32 random bytes that are made on first use, and are the same on every replica.
func (db *DB) RandomSecret(ctx context.Context, name string) ([]byte, error) {
	fresh := make([]byte, 32)
	_, _ = rand.Read(fresh) // it never fails
	return db.Secret(ctx, "secret:"+name, fresh)
}

// DeleteSecret removes a secret.
func (db *DB) DeleteSecret(ctx context.Context, name string) error {
	return db.write(ctx, func(t *tx) { t.exec(`DELETE FROM mcp_secrets WHERE name = $1`, name) })
}
