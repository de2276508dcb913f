package signin

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/oauth2/clientcredentials"
	_ "modernc.org/sqlite"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestSignInWithARealProvider(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	port := harness.FreePort(t)
	issuer := "http://127.0.0.1:" + port
	config := func(allow string) string {
		return harness.Gate(up.Addr, "sign_in oidc {env.ISSUER} gate {env.SECRET} {\nname corp\n}", "trust_issuer {env.ISSUER} urn:desk",
			allow, "ceiling read", "ceiling write for team:admins sub:robot", "store store.db", "store_key {env.PASSPHRASE}")
	}
	// The provider is not up yet, which must not keep Caddy from starting.
	caddy := harness.Start(t, config("allow {env.ALLOW}"), "ISSUER="+issuer, "SECRET=gate-secret", "ALLOW=team:staff, sub:robot")
	accounts := filepath.Join(t.TempDir(), "accounts.json")
	testenv.Must(t, os.WriteFile(accounts, []byte(`{"ana":["staff","admins"],"bo":["guests"]}`), 0o600))
	testenv.Start(t, testenv.Node(t, "signin-provider.mjs", port, caddy.URL+"/callback", accounts)).AwaitListening(t, "127.0.0.1:"+port)

	app := caddy.Register(t, "Desk agent", harness.WebApp(t)+"/callback")
	grant := harness.AuthorizeInChromium(t, app, "signin-browser.mjs", "bo", "ana")
	caddy.Client(grant.AccessToken).Call(t, "write_item", `{}`).WantResult(t)
	harness.WantText(t, caddy.MCP(t, "grants", "list"), "ana@example.com", "Desk agent", "write")

	// Ana leaves a team. Each refresh, an hour on, asks the provider with a token that works once.
	testenv.Must(t, os.WriteFile(accounts, []byte(`{"ana":["staff"]}`), 0o600))
	db, err := sql.Open("sqlite", "file:"+filepath.Join(caddy.Dir, "store.db")+"?_pragma=busy_timeout(60000)")
	testenv.Must(t, err)
	defer db.Close()
	for range 2 {
		_, err = db.ExecContext(t.Context(), `UPDATE mcp_people SET confirmed_at = confirmed_at - 3600000, asked_at = 0`)
		testenv.Must(t, err)
		grant = grant.Refresh(t)
		caddy.Client(grant.AccessToken).List(t).WantTools(t, "read_item")
	}
	harness.WantNoText(t, caddy.Log(), "gate-secret", "cannot confirm")

	robot := func(audience string, scopes ...string) harness.Client {
		token, err := (&clientcredentials.Config{
			ClientID: "robot", ClientSecret: "robot-secret", TokenURL: issuer + "/token",
			Scopes: scopes, EndpointParams: url.Values{"resource": {audience}},
		}).Token(t.Context())
		testenv.Must(t, err)
		return caddy.Client(token.AccessToken)
	}
	robot("urn:desk", "mcp:write").Call(t, "write_item", `{}`).WantResult(t)
	robot("urn:desk").Call(t, "write_item", `{}`).WantToolError(t)
	robot("urn:other", "mcp:write").List(t).WantStatus(t, 401)

	caddy.Reload(t, config("allow bo@example.com"))
	caddy.Client(grant.AccessToken).List(t).WantStatus(t, 401)
	robot("urn:desk").List(t).WantStatus(t, 401)
}
