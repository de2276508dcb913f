package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const (
	plainPrefix  = "plain:"
	sealedPrefix = "aes1:"
	minKeyLength = 16
)

// sealer encrypts with its first key, if it has one, and decrypts with any.
type sealer []cipher.AEAD

func newSealer(keys []string) (sealer, error) {
	var s sealer
	for _, key := range keys {
		if len(key) < minKeyLength {
			return nil, fmt.Errorf("store_key needs at least %d random characters: make one with `openssl rand -base64 32`", minKeyLength)
		}
		derived, err := hkdf.Key(sha256.New, []byte(key), nil, "caddy-reach store", 32)
		if err != nil {
			return nil, err
		}
		block, err := aes.NewCipher(derived)
		if err != nil {
			return nil, err
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, err
		}
		s = append(s, aead)
	}
	return s, nil
}

// seal binds the value to its row, so that it cannot be moved to another.
func (s sealer) seal(row string, value []byte) string {
	switch {
	case len(value) == 0:
		return ""
	case len(s) == 0:
		return plainPrefix + base64.StdEncoding.EncodeToString(value)
	}
	return sealedPrefix + base64.StdEncoding.EncodeToString(s[0].Seal(nil, nil, value, []byte(row)))
}

// open also reports whether the value is stored as seal would store it now.
func (s sealer) open(row, stored string) (value []byte, current bool, err error) {
	_, encoded, _ := strings.Cut(stored, ":")
	raw, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !strings.HasPrefix(stored, sealedPrefix) {
		return raw, len(s) == 0 || stored == "", err
	}
	for i, aead := range s {
		if value, err := aead.Open(nil, nil, raw, []byte(row)); err == nil {
			return value, i == 0, nil
		}
	}
	return nil, false, errors.New("the store's secrets are encrypted under a store_key that the config does not have: " +
		"restore it, or to change it write `store_key <new> <previous>`")
}

// reseal checks the keys, and brings every secret under the first of them.
func (db *DB) reseal(ctx context.Context) error {
	type row struct{ id, sealed string }
	for _, table := range []struct{ read, update string }{
		{`SELECT name, sealed FROM mcp_secrets`, `UPDATE mcp_secrets SET sealed = $1 WHERE name = $2 AND sealed = $3`},
		{`SELECT id, sealed FROM mcp_people WHERE sealed <> ''`, `UPDATE mcp_people SET sealed = $1 WHERE id = $2 AND sealed = $3`},
	} {
		rows, err := all(ctx, db.reader, func(r *row) []any { return []any{&r.id, &r.sealed} }, table.read)
		if err != nil {
			return err
		}
		resealed := map[row]string{}
		for _, r := range rows {
			value, current, err := db.sealer.open(r.id, r.sealed)
			if err != nil {
				return err
			}
			if !current {
				resealed[r] = db.sealer.seal(r.id, value)
			}
		}
		err = db.write(ctx, func(t *tx) {
			for r, sealed := range resealed {
				t.exec(table.update, sealed, r.id, r.sealed)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
