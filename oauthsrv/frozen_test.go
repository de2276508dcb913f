package oauthsrv_test

import (
	"database/sql"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// testdata/store-1.sql is a dump of a store in format 1, made at the start of
// synctest's clock, and store-1.json has the credentials that it handed out.
// Never edit them: if this test fails, the change needs a migration.
func TestStoreOfTheFirstFormatKeepsWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held struct{ ClientID, ClientSecret, Access, Refresh, ProviderRefresh, APIKey string }
		testenv.Must(t, json.Unmarshal(must(os.ReadFile("testdata/store-1.json")), &held))
		p := newOIDC(newWeb(), okta, ana(object{"groups": "staff"}))
		p.refresh = held.ProviderRefresh
		a := &app{newSite(t, p.allowing("team:staff")), held.ClientID, held.ClientSecret, callback}

		a.file, a.keys = filepath.Join(t.TempDir(), "store.db"), []string{"the key of a frozen store"}
		db := must(sql.Open("sqlite", a.file))
		must(db.ExecContext(t.Context(), string(must(os.ReadFile("testdata/store-1.sql")))))
		testenv.Must(t, db.Close())
		a.restart(30 * time.Minute)

		same(t, describe(a.accepts(held.Access)), "login.example.com:ana-1 Ana@Example.com Example.com staff")
		same(t, a.accepts(held.APIKey).ID, "key:ci")
		p.claims["groups"] = []string{"staff", "ops"}
		got := a.refresh(held.Refresh).tokens()
		same(t, len(a.accepts(got.access).Teams), 2)
		a.refresh(got.refresh).tokens()
		a.accepts(p.connect(a).access)
		time.Sleep(3 * time.Minute)
		a.refresh(held.Refresh).want(400, "used before")
	})
}
