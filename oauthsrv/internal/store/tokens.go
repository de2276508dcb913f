package store

import (
	"context"
	"time"
)

// maxTokensPerGrant bounds what a client can store by refreshing in a loop. Used
// and unused tokens each have this many: parallel refreshes leave unused ones
// behind, which must not push out the one that is in its grace period.
const maxTokensPerGrant = 200

// Token is an authorization code or a refresh token.
type Token struct {
	Hash  string
	Grant Grant
	// Challenge and RedirectURI are set for a code.
	Challenge, RedirectURI string
	Used, Expires          time.Time
}

// CreateGrant stores a code, and its grant, which lasts as long unless the code is redeemed.
func (db *DB) CreateGrant(ctx context.Context, code Token) error {
	g := code.Grant
	return db.write(ctx, func(t *tx) {
		t.exec(`INSERT INTO mcp_grants VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, $10)`,
			g.ID, g.Issuer, g.Person.ID, g.ClientID, g.ClientName, g.ClientHost, g.Path, g.Level, now(), millis(code.Expires))
		t.exec(`INSERT INTO mcp_tokens VALUES ($1, $2, $3, $4, 0, $5)`, code.Hash, g.ID, code.Challenge, code.RedirectURI, millis(code.Expires))
	})
}

// Token returns a token that has not expired, with its grant.
func (db *DB) Token(ctx context.Context, issuer, hash string) (Token, error) {
	fields := func(t *Token) []any {
		return append([]any{&t.Hash, &t.Challenge, &t.RedirectURI, timeColumn{&t.Used}, timeColumn{&t.Expires}}, grantFields(&t.Grant)...)
	}
	return one(ctx, db.reader, fields, `SELECT t.hash, t.challenge, t.redirect_uri, t.used_at, t.expires_at, `+grantColumns+`
		FROM `+grantTables+` JOIN mcp_tokens t ON t.grant_id = g.id WHERE t.hash = $1 AND g.issuer = $2 AND t.expires_at > $3`, hash, issuer, now())
}

// Exchange is the trade of a code or refresh token for a new refresh token.
type Exchange struct {
	Old     Token
	NewHash string
	// Grace is how long Old goes on working after its first use. With none,
	// only one of several concurrent exchanges succeeds.
	Grace                      time.Duration
	TokenExpires, GrantExpires time.Time
}

// Exchange does all of the trade or none. ErrNotFound means that the old token
// was used up, or its grant revoked, in the meantime.
func (db *DB) Exchange(ctx context.Context, e Exchange) error {
	grant, at := e.Old.Grant.ID, now()
	return db.write(ctx, func(t *tx) {
		// The grant's row comes first, as in a revocation, so the two cannot deadlock.
		t.must(ErrNotFound, `UPDATE mcp_grants SET used_at = $2, expires_at = $3 WHERE id = $1`, grant, at, millis(e.GrantExpires))
		if e.Grace == 0 {
			t.must(ErrNotFound, `UPDATE mcp_tokens SET used_at = $2 WHERE hash = $1 AND used_at = 0`, e.Old.Hash, at)
		} else {
			t.exec(`UPDATE mcp_tokens SET used_at = $2, expires_at = $3 WHERE hash = $1 AND used_at = 0`, e.Old.Hash, at, at+e.Grace.Milliseconds())
		}
		for _, kind := range []string{`used_at = 0`, `used_at <> 0`} {
			t.exec(`DELETE FROM mcp_tokens WHERE hash IN (SELECT hash FROM mcp_tokens WHERE grant_id = $1 AND `+kind+`
				ORDER BY expires_at DESC LIMIT 100 OFFSET $2)`, grant, maxTokensPerGrant-1)
		}
		t.exec(`INSERT INTO mcp_tokens VALUES ($1, $2, '', '', 0, $3)`, e.NewHash, grant, millis(e.TokenExpires))
	})
}
