package tests

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// inChromium runs a script of tests/node that drives Chromium, and returns its output.
func inChromium(t *testing.T, args ...string) string {
	t.Helper()
	cmd := testenv.Node(t, args...)
	cmd.Env = append(os.Environ(), "CHROMIUM="+testenv.Chromium(t))
	return strings.TrimSpace(testenv.Run(t, cmd))
}

// webApp returns the URL of a page on another origin than the gate's.
func webApp(t *testing.T) string {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>App</title>")
	}))
	t.Cleanup(app.Close)
	return app.URL
}

func TestConsentInChromium(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, ownerLine, "ceiling write")
	for _, device := range []string{"desktop", "phone"} {
		t.Run(device, func(t *testing.T) {
			config, verifier := g.caddy.Register(t, "<b>Desk</b> agent", webApp(t)+"/callback"), oauth2.GenerateVerifier()
			back, err := url.Parse(inChromium(t, "consent.js", config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)), harness.Passphrase, device))
			must(t, err)
			harness.WantText(t, back.String(), config.RedirectURL+"?", "state=state")

			token, err := config.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier))
			must(t, err)
			client := g.caddy.Client(token.AccessToken) // the person chose stage
			client.List(t).WantTools(t, "read_item", "stage_item")
			client.Call(t, "stage_item", `{}`).WantResult(t)
			harness.WantText(t, client.Call(t, "write_item", `{}`).Text(), "stage", "othing was sent")
			g.up.WantRequests(t, "write_item", 0)
		})
	}
}

func TestConsentKeepsTheChoiceInChromium(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, ownerLine, "ceiling delete")
	config, verifier := g.caddy.Register(t, "Desk agent", webApp(t)+"/callback"), oauth2.GenerateVerifier()
	link := config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))
	back, err := url.Parse(inChromium(t, "consent-choice.js", link, harness.Passphrase))
	must(t, err)

	token, err := config.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier))
	must(t, err)
	g.caddy.Client(token.AccessToken).List(t).WantTools(t, "read_item")
}

func TestWebAppInChromium(t *testing.T) {
	t.Parallel()
	g := keyedGate(t)
	harness.WantText(t, inChromium(t, "webapp.js", webApp(t), g.URL, g.Token), "called read_item")
}
