package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"golang.org/x/oauth2"
)

// Callback is the redirect URI of the tests' OAuth clients. It is never opened.
const Callback = "http://127.0.0.1/test-client/callback"

// Grant is what a client holds after a sign-in.
type Grant struct {
	Config *oauth2.Config
	*oauth2.Token
}

// Register registers a public client.
func (c *Caddy) Register(t testing.TB, name, redirectURI string) *oauth2.Config {
	t.Helper()
	var registered struct {
		ID string `json:"client_id"`
	}
	reply := Client{URL: c.URL + "/register"}.Post(t,
		fmt.Sprintf(`{"client_name":%q,"redirect_uris":[%q],"token_endpoint_auth_method":"none"}`, name, redirectURI))
	Must(t, json.Unmarshal([]byte(reply.WantStatus(t, http.StatusCreated).Body), &registered))
	return &oauth2.Config{ClientID: registered.ID, RedirectURL: redirectURI, Endpoint: oauth2.Endpoint{
		AuthURL: c.URL + "/authorize", TokenURL: c.URL + "/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
}

// SignIn registers a client and signs the owner in to /mcp, granting level.
func (c *Caddy) SignIn(t testing.TB, passphrase, level string) Grant {
	t.Helper()
	config := c.Register(t, "Test client", Callback)
	verifier := oauth2.GenerateVerifier()
	resource := oauth2.SetAuthURLParam("resource", c.URL+"/mcp")
	back := NewBrowser(Callback).Approve(t, config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), resource), passphrase, level)
	if !back.Query().Has("code") {
		t.Fatalf("sent back with no code: %s", back)
	}
	token, err := config.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier), resource)
	Must(t, err)
	return Grant{config, token}
}

// Refresh trades the refresh token for new tokens.
func (g Grant) Refresh(t testing.TB) Grant {
	t.Helper()
	token, err := g.Config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: g.RefreshToken}).Token()
	Must(t, err)
	return Grant{g.Config, token}
}

// Revoke ends the grant, as its client would.
func (c *Caddy) Revoke(t testing.TB, g Grant) {
	t.Helper()
	form := url.Values{"token": {g.RefreshToken}, "client_id": {g.Config.ClientID}}
	Client{URL: c.URL + "/revoke"}.With("Content-Type", "application/x-www-form-urlencoded").Post(t, form.Encode()).
		WantStatus(t, http.StatusOK)
}

// ConnectAs signs the owner in through a client of this name, granting level.
func ConnectAs(t *testing.T, caddy *Caddy, name, level string) Grant {
	t.Helper()
	config := caddy.Register(t, name, Callback)
	verifier := oauth2.GenerateVerifier()
	back := NewBrowser(Callback).Approve(t, config.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier)), Passphrase, level)
	token, err := config.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier))
	Must(t, err)
	return Grant{Config: config, Token: token}
}
