package signin

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// fleet is two replicas on one Postgres, behind a balancer that takes them in turn.
type fleet struct {
	// site stands for the balancer, for the harness's helpers.
	site       *harness.Caddy
	replicas   [2]*harness.Caddy
	postgres   *testenv.Postgres
	passphrase string
	// onlySecond takes the first replica out of the rotation.
	onlySecond atomic.Bool
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{postgres: testenv.StartPostgres(t)}
	up := harness.NewUpstream(t)
	var turn atomic.Int32
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", f.replicas[turn.Add(1)%2].Addr
			if f.onlySecond.Load() {
				r.Out.URL.Host = f.replicas[1].Addr
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(balancer.Close)
	f.site = &harness.Caddy{URL: balancer.URL}
	for i := range f.replicas {
		f.replicas[i] = harness.New(t, "DATABASE="+f.postgres.URL)
		f.replicas[i].Configure(t,
			"http://:{$PORT} {\nmcp "+balancer.URL+" {\nstore {env.DATABASE}\nstore_key {env.PASSPHRASE}\n}\nreverse_proxy "+up.Addr+"\n}")
	}
	// They start together, on an empty database.
	for _, replica := range f.replicas {
		replica.Launch(t, "run", "--config", replica.Caddyfile())
	}
	for _, replica := range f.replicas {
		replica.Process.AwaitListening(t, replica.Addr)
	}
	f.passphrase = f.replicas[0].OwnerPassphrase(t)
	if f.passphrase != f.replicas[1].OwnerPassphrase(t) {
		t.Fatal("the replicas made different passphrases")
	}
	return f
}

func (f *fleet) wantOnBoth(t *testing.T, token string, status int) {
	t.Helper()
	for _, replica := range f.replicas {
		replica.Client(token).List(t).WantStatus(t, status)
	}
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	t.Run("session", f.testSession)
	t.Run("one code", f.testOneCode)
	t.Run("revocation", f.testRevocation)
	f.testOutage(t) // no subtest, with which the restarted database would end
	t.Run("kill", f.testKill)
}

func (f *fleet) testSession(t *testing.T) {
	grant := f.site.SignIn(t, f.passphrase, "")
	client := f.site.Client(grant.AccessToken).In(harness.Sessions).Initialize(t)
	for range 3 {
		client.Call(t, "read_item", `{}`).WantResult(t)
		client.Call(t, "read_item", `{}`).WantResult(t)
		f.replicas[0].MCP(t, "keys", "rotate-signing")
		grant = grant.Refresh(t)
		client.Token = grant.AccessToken
	}
}

func (f *fleet) testOneCode(t *testing.T) {
	app := f.site.Register(t, "Racer", harness.Callback)
	verifier := oauth2.GenerateVerifier()
	back := harness.NewBrowser(harness.Callback).Approve(t, app.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier)), f.passphrase, "")
	var issued atomic.Int32
	harness.Together(t, 50, func(t *testing.T, _ int) {
		if _, err := app.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier)); err == nil {
			issued.Add(1)
		} else {
			harness.WantText(t, err.Error(), "invalid_grant")
		}
	})
	if issued.Load() != 1 {
		t.Errorf("one code gave %d tokens", issued.Load())
	}
}

func (f *fleet) testRevocation(t *testing.T) {
	grant := f.site.SignIn(t, f.passphrase, "")
	key := f.replicas[0].Key(t, "ci", "read")
	f.wantOnBoth(t, grant.AccessToken, 200)
	f.wantOnBoth(t, key, 200)
	f.replicas[1].MCP(t, "keys", "revoke", "ci")
	f.site.Revoke(t, grant)
	time.Sleep(5 * time.Second) // the promise under test is that every replica knows within five real seconds
	f.wantOnBoth(t, grant.AccessToken, 401)
	f.wantOnBoth(t, key, 401)
}

func (f *fleet) testOutage(t *testing.T) {
	seen, unseen := f.site.SignIn(t, f.passphrase, ""), f.site.SignIn(t, f.passphrase, "")
	f.wantOnBoth(t, seen.AccessToken, 200)
	f.postgres.Stop(t)
	f.wantOnBoth(t, seen.AccessToken, 200)
	f.wantOnBoth(t, unseen.AccessToken, 503)
	_, err := seen.Config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: seen.RefreshToken}).Token()
	if err == nil {
		t.Fatal("got a token that cannot have been stored")
	}
	harness.WantText(t, err.Error(), "temporarily_unavailable")

	f.postgres.Start(t)
	for _, replica := range f.replicas {
		testenv.Eventually(t, "the store's return", func() bool { return replica.Client(unseen.AccessToken).List(t).Status == 200 })
	}
	seen.Refresh(t).Refresh(t)
}

// testKill ends a replica while clients refresh in a loop.
func (f *fleet) testKill(t *testing.T) {
	var clients sync.WaitGroup
	var refreshes atomic.Int32
	grants := make([]harness.Grant, 4)
	for i := range grants {
		grants[i] = f.site.SignIn(t, f.passphrase, "")
	}
	for i := range grants {
		clients.Go(func() {
			for range 1000 {
				token, err := grants[i].Config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: grants[i].RefreshToken}).Token()
				if err != nil {
					return
				}
				grants[i].Token = token
				refreshes.Add(1)
			}
		})
	}
	testenv.Eventually(t, "some refreshes", func() bool { return refreshes.Load() >= 40 })
	f.replicas[0].Kill()
	clients.Wait()
	f.onlySecond.Store(true)
	for _, grant := range grants {
		f.site.Client(grant.AccessToken).List(t).WantTools(t, "read_item")
		f.site.Client(grant.Refresh(t).AccessToken).List(t).WantTools(t, "read_item")
	}
}
