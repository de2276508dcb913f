package signin

import (
	"net/url"
	"testing"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestConsentInChromium(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, harness.OwnerLine, "ceiling write")
	for _, device := range []string{"desktop", "phone"} {
		t.Run(device, func(t *testing.T) {
			config := g.Caddy.Register(t, "<b>Desk</b> agent", harness.WebApp(t)+"/callback")
			verifier := oauth2.GenerateVerifier()
			back, err := url.Parse(harness.InChromium(t, "consent.js",
				config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)), harness.Passphrase, device))
			harness.Must(t, err)
			harness.WantText(t, back.String(), config.RedirectURL+"?", "state=state")

			token, err := config.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier))
			harness.Must(t, err)
			client := g.Caddy.Client(token.AccessToken) // the person chose stage
			client.List(t).WantTools(t, "read_item", "stage_item")
			client.Call(t, "stage_item", `{}`).WantResult(t)
			harness.WantText(t, client.Call(t, "write_item", `{}`).Text(), "stage", "othing was sent")
			g.Upstream.WantRequests(t, "write_item", 0)
		})
	}
}

func TestConsentKeepsTheChoiceInChromium(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, harness.OwnerLine, "ceiling delete")
	config := g.Caddy.Register(t, "Desk agent", harness.WebApp(t)+"/callback")
	verifier := oauth2.GenerateVerifier()
	link := config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))
	back, err := url.Parse(harness.InChromium(t, "consent-choice.js", link, harness.Passphrase))
	harness.Must(t, err)

	token, err := config.Exchange(t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier))
	harness.Must(t, err)
	g.Caddy.Client(token.AccessToken).List(t).WantTools(t, "read_item")
}

func TestWebAppInChromium(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	harness.WantText(t, harness.InChromium(t, "webapp.js", harness.WebApp(t), g.URL, g.Token), "called read_item")
}
