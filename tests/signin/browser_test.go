package signin

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestConsentInChromium(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, harness.OwnerLine, "ceiling write")
	for _, device := range []string{"desktop", "phone"} {
		t.Run(device, func(t *testing.T) {
			config := g.Caddy.Register(t, "<b>Desk</b> agent", harness.WebApp(t)+"/callback")
			grant := harness.AuthorizeInChromium(t, config, "consent.js", harness.Passphrase, device)
			client := g.Caddy.Client(grant.AccessToken) // the person chose stage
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
	grant := harness.AuthorizeInChromium(t, config, "consent-choice.js", harness.Passphrase)
	g.Caddy.Client(grant.AccessToken).List(t).WantTools(t, "read_item")
}

func TestWebAppInChromium(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	harness.WantText(t, harness.InChromium(t, "webapp.js", harness.WebApp(t), g.URL, g.Token), "called read_item")
}
