package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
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
	testenv.Must(t, json.Unmarshal([]byte(reply.WantStatus(t, http.StatusCreated).Body), &registered))
	return &oauth2.Config{ClientID: registered.ID, RedirectURL: redirectURI, Endpoint: oauth2.Endpoint{
		AuthURL: c.URL + "/authorize", TokenURL: c.URL + "/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
}

// Authorize runs the authorization code flow. approve acts as the person: it
// opens a link, and returns the URL to which the browser is then sent.
func Authorize(
	t testing.TB, config *oauth2.Config, approve func(link string) *url.URL, params ...oauth2.AuthCodeOption,
) Grant {
	t.Helper()
	verifier := oauth2.GenerateVerifier()
	challenge := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	back := approve(config.AuthCodeURL("state", append(challenge, params...)...))
	if !back.Query().Has("code") || back.Query().Get("state") != "state" {
		t.Fatalf("sent back without the code or the state: %s", back)
	}
	proof := []oauth2.AuthCodeOption{oauth2.VerifierOption(verifier)}
	token, err := config.Exchange(t.Context(), back.Query().Get("code"), append(proof, params...)...)
	testenv.Must(t, err)
	return Grant{config, token}
}

// AuthorizeInChromium is Authorize by a script that takes the link and args, and prints the URL that it ends at.
func AuthorizeInChromium(t *testing.T, config *oauth2.Config, script string, args ...string) Grant {
	t.Helper()
	return Authorize(t, config, func(link string) *url.URL {
		printed := InChromium(t, append([]string{script, link}, args...)...)
		WantText(t, printed, config.RedirectURL+"?")
		back, err := url.Parse(printed)
		testenv.Must(t, err)
		return back
	})
}

// SignIn registers a client and signs the owner in to /mcp, granting level.
func (c *Caddy) SignIn(t testing.TB, passphrase, level string) Grant {
	t.Helper()
	return c.SignInAt(t, c.URL+"/mcp", passphrase, level)
}

// SignInAt is SignIn by a client that asks for this resource.
func (c *Caddy) SignInAt(t testing.TB, resource, passphrase, level string) Grant {
	t.Helper()
	approve := func(link string) *url.URL { return NewBrowser(Callback).Approve(t, link, passphrase, level) }
	return Authorize(t, c.Register(t, "Test client", Callback), approve, oauth2.SetAuthURLParam("resource", resource))
}

// Refresh trades the refresh token for new tokens.
func (g Grant) Refresh(t testing.TB) Grant {
	t.Helper()
	token, err := g.Config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: g.RefreshToken}).Token()
	testenv.Must(t, err)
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
	approve := func(link string) *url.URL { return NewBrowser(Callback).Approve(t, link, Passphrase, level) }
	return Authorize(t, caddy.Register(t, name, Callback), approve)
}
