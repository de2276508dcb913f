package merge

import (
	"net/http"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestANarrowedURLTakesTheEndpointsToken(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "one"), mockServer(t)
	b.SetTools(harness.Tool("two", "read"), harness.Tool("put", "write"))
	c := harness.Start(t, harness.Gate(harness.Nowhere, harness.OwnerLine, "ceiling write",
		plainServer("a", a), plainServer("b", b), "endpoint /mcp", "endpoint /other"))
	whole, narrowed := c.URL+"/mcp", c.URL+"/mcp?servers=b"

	// A client checks that the metadata names the URL that it called (RFC 9728 §3.3).
	metadata := c.URL + "/.well-known/oauth-protected-resource/mcp?servers=b"
	refusal := c.Client("").At(narrowed).List(t).WantStatus(t, http.StatusUnauthorized)
	harness.WantText(t, refusal.Header.Get("Www-Authenticate"), metadata)
	harness.WantText(t, c.Client("").At(metadata).Do(t, http.MethodGet, "").Body, `"resource":"`+narrowed+`"`)

	ofAnotherEndpoint := c.SignInAt(t, c.URL+"/other", harness.Passphrase, "read").AccessToken
	c.Client(ofAnotherEndpoint).At(narrowed).List(t).WantStatus(t, http.StatusUnauthorized)

	for _, resource := range []string{whole, narrowed} {
		grant := c.SignInAt(t, resource, harness.Passphrase, "read")
		for _, version := range []string{harness.Stateless, harness.Sessions} {
			client := c.Client(grant.AccessToken).In(version)
			all, onlyB := client.At(whole), client.At(narrowed)
			if version == harness.Sessions {
				all, onlyB = all.Initialize(t), onlyB.Initialize(t)
			}
			harness.AwaitListed(t, all, "a_one", "b_two")
			onlyB.Call(t, "b_two", `{}`).WantResult(t, "called two")
			onlyB.Call(t, "a_one", `{}`).WantError(t, http.StatusOK, -32602, "Unknown tool")
			harness.AwaitListed(t, onlyB, "b_two")
			onlyB.Call(t, "b_put", `{}`) // above the token's level
		}
		c.Revoke(t, grant)
		c.Client(grant.AccessToken).At(narrowed).List(t).WantStatus(t, http.StatusUnauthorized)
	}
	a.WantRequests(t, "one", 0)
	b.WantRequests(t, "put", 0)
}
