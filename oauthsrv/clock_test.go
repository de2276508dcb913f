package oauthsrv_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Every bubble starts at the same time, so the second finds a store that was
// written a year from now. TestLifetimes has a clock that moves forward.
func TestClockThatIsSetBack(t *testing.T) {
	var (
		file           = filepath.Join(t.TempDir(), "store.db")
		id, key, spent string
		kept, revoked  tokens
	)
	reopen := func(t *testing.T, after time.Duration) *site {
		s := newSite(t)
		s.file = file
		s.restart(after)
		return s
	}
	synctest.Test(t, func(t *testing.T) {
		a := reopen(t, 365*day).app()
		id, key, spent, kept, revoked = a.id, a.key("ci", policy.CeilingRead), a.code(), a.connect(), a.connect()
		a.redeem(spent).tokens()
		a.post("/revoke", "token", revoked.refresh).want(200)
	})
	written := must(os.ReadFile(file))
	setBack := func(name string, test func(*testing.T, *app)) {
		t.Run(name, func(t *testing.T) {
			testenv.Must(t, os.WriteFile(file, written, 0o600))
			synctest.Test(t, func(t *testing.T) { test(t, &app{site: reopen(t, 0), id: id, redirect: callback}) })
		})
	}

	setBack("nobody is signed out, and nothing comes back", func(_ *testing.T, a *app) {
		a.accepts(key)
		a.accepts(a.refresh(kept.refresh).tokens().access)
		a.accepts(a.connect().access)
		a.refresh(revoked.refresh).want(400, "invalid_grant")
		a.redeem(spent).want(400, "invalid_grant")
	})
	setBack("a revocation takes hold", func(t *testing.T, a *app) {
		got := a.refresh(kept.refresh).tokens()
		a.accepts(got.access)
		must(a.openStore().RevokeGrants(t.Context(), issuer, oauthsrv.GrantFilter{Person: "owner"}))
		time.Sleep(5 * time.Second)
		a.rejects(got.access, "revoked")
	})
	setBack("an access token does not last the year", func(_ *testing.T, a *app) {
		a.restart(2 * time.Hour)
		a.rejects(kept.access, "expired")
	})
	setBack("a rotation replaces the signing key", func(t *testing.T, a *app) {
		const header = 80 // it has the key's id
		testenv.Must(t, a.store.RotateSigningKey(t.Context()))
		if got := a.connect(); got.access[:header] == kept.access[:header] {
			t.Error("the old key still signs")
		}
	})
}
