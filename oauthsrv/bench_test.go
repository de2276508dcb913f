package oauthsrv_test

import (
	"fmt"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// crowd adds grants, each with a refresh token.
func (s *site) crowd(n int) {
	s.exec(fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO mcp_grants SELECT hex(randomblob(10)), issuer, person_id, client_id, client_name, client_host,
			path, level, created_at, used_at, expires_at
		FROM n, mcp_grants WHERE i > 1;
		INSERT INTO mcp_tokens SELECT hex(randomblob(21)), id, '', '', 0, expires_at FROM mcp_grants`, n))
}

func BenchmarkTokens(b *testing.B) {
	for _, grants := range []int{1, 100_000} {
		a := newSite(b, func(c *oauthsrv.Config) { c.OnEvent = nil }).app()
		got := a.connect()
		a.crowd(grants)
		b.Run(fmt.Sprint("seen/grants=", grants), func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				must(a.Authenticate(ctx, got.access, "/mcp"))
			}
		})
		b.Run(fmt.Sprint("refresh/grants=", grants), func(b *testing.B) {
			for b.Loop() {
				got = a.refresh(got.refresh).tokens()
			}
		})
		b.Run(fmt.Sprint("unseen/grants=", grants), func(b *testing.B) {
			testenv.Must(b, a.Close()) // a closed server remembers nothing
			for b.Loop() {
				must(a.Authenticate(b.Context(), got.access, "/mcp"))
			}
		})
	}
}

// BenchmarkRegistration runs with the store's room for strangers full.
func BenchmarkRegistration(b *testing.B) {
	s := newSite(b, func(c *oauthsrv.Config) { c.OnEvent = nil })
	s.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
		INSERT INTO mcp_records SELECT 'client', hex(randomblob(21)), i, '{}', 2000000000000 + i FROM n`)
	for b.Loop() {
		s.app()
	}
}
