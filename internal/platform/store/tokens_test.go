package store

import (
	"testing"
)

// A replica of an older build uses a token, and later deletes it, with no thought for the one before.
func testSuccessors(t *testing.T, dbs []*DB) {
	db, ctx := dbs[0], t.Context()
	trade := func(old Token, hash string) Token {
		is(t, db.Exchange(ctx, Exchange{old, hash, inAnHour(), inAnHour()}), nil)
		return must(db.Token(ctx, site, hash))
	}
	markUsedLongAgo := func(hash string) {
		must(db.writer.ExecContext(ctx, `UPDATE mcp_tokens SET used_at = 1000 WHERE hash = $1`, hash))
	}
	first := trade(grant(t, db, "successors", inAnHour()), "first")
	trade(first, "second")
	trade(first, "its sibling")
	markUsedLongAgo("first")
	must(db.Token(ctx, site, "first"))

	markUsedLongAgo("second")
	is(t, failure(db.Token(ctx, site, "first")), ErrNotFound)
	must(db.writer.ExecContext(ctx, `DELETE FROM mcp_tokens WHERE hash = 'second'`))
	is(t, failure(db.Token(ctx, site, "first")), ErrNotFound)

	trade(must(db.Token(ctx, site, "its sibling")), "third")
	same(t, must(db.RevokeGrants(ctx, Filter{Issuer: site, ID: "successors"})), 1)
	same(t, count(t, db, `mcp_token_successors WHERE hash IN ('first', 'its sibling')`), 0)
}
