package signin

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestOAuthStepUp(t *testing.T) {
	t.Parallel()
	for line, c := range map[string]struct {
		firstScope string
		listed     []string
	}{
		"":        {`scope="mcp:read mcp:stage mcp:write mcp:delete"`, []string{"read_item"}},
		"step_up": {`scope="mcp:read"`, []string{"read_item", "stage_item", "write_item"}},
	} {
		g := harness.OwnerGate(t, "ceiling write", "deny stage_item for key:ci", line)
		claude := g.Holding(harness.ConnectAs(t, g.Caddy, "Claude", "read"))
		codex := g.Holding(harness.ConnectAs(t, g.Caddy, "Codex", "read"))
		key := g.Caddy.Client(g.Caddy.Key(t, "ci", "read"))
		harness.BothEras(t, func(t *testing.T, version string) {
			harness.WantText(t, g.In(version).List(t).WantStatus(t, 401).Header.Get("WWW-Authenticate"), c.firstScope)
			claude.In(version).List(t).WantTools(t, c.listed...)
			harness.WantText(t, claude.In(version).Call(t, "write_item", `{}`).WantStatus(t, 403).Header.Get("WWW-Authenticate"),
				`error="insufficient_scope"`, `scope="mcp:read mcp:stage mcp:write"`,
				g.Caddy.URL+"/.well-known/oauth-protected-resource/mcp")
			harness.WantText(t, codex.In(version).Call(t, "write_item", `{}`).WantToolError(t).Body,
				`"mcp/www_authenticate":[`, "insufficient_scope", "mcp:read mcp:stage mcp:write")

			// Signing in again would not help any of these.
			key.In(version).List(t).WantTools(t, "read_item")
			for _, refusal := range []*harness.Reply{
				key.In(version).Call(t, "write_item", `{}`), claude.In(version).Call(t, "delete_item", `{}`),
				codex.In(version).Call(t, "activate_item", `{}`),
			} {
				harness.WantNoText(t, refusal.WantToolError(t).Body+refusal.Header.Get("WWW-Authenticate"), "insufficient_scope")
			}
		})
	}
}

func TestOAuthStepUpWithTheGoSDK(t *testing.T) {
	t.Parallel()
	g := harness.OwnerGate(t, "ceiling write", "step_up")
	var signIns atomic.Int32
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		RedirectURL: harness.Callback,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{harness.Callback}},
		},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			signIns.Add(1)
			back := harness.NewBrowser(harness.Callback).Approve(t, args.URL, harness.Passphrase, "").Query()
			return &auth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, nil
		},
	})
	testenv.Must(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: g.URL, OAuthHandler: handler}, nil)
	testenv.Must(t, err)
	defer session.Close()
	for _, step := range []struct {
		tool    string
		signIns int32
	}{{"read_item", 1}, {"write_item", 2}, {"stage_item", 2}, {"delete_item", 2}} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: step.tool})
		testenv.Must(t, err)
		if result.IsError != (step.tool == "delete_item") || signIns.Load() != step.signIns {
			t.Fatalf("%s: isError is %v after %d sign-ins", step.tool, result.IsError, signIns.Load())
		}
	}
}

func TestOAuthChallengeLeadsToTheURLThatWasUsed(t *testing.T) {
	t.Parallel()
	g := harness.OwnerGate(t, "endpoint /a/mcp /old", "endpoint /b/mcp")
	for _, path := range []string{"/a/mcp", "/a/mcp/", "/old", "/b/mcp"} {
		metadata := g.Caddy.URL + "/.well-known/oauth-protected-resource" + path
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			reply := g.At(g.Caddy.URL+path).With("Content-Type").Do(t, method, "").WantStatus(t, 401)
			harness.WantText(t, reply.Header.Get("WWW-Authenticate"), `resource_metadata="`+metadata+`"`)
		}
		harness.WantText(t, g.At(metadata).Do(t, http.MethodGet, "").WantStatus(t, 200).Body, `"resource":"`+g.Caddy.URL+path+`"`)
	}
	harness.WantText(t,
		g.At(g.Caddy.URL+"/a/mcp/.well-known/openid-configuration").Do(t, http.MethodGet, "").WantStatus(t, 404).Body, `"error"`)
	key := g.Caddy.Client(g.Caddy.Key(t, "ci", "read", "--endpoint", "/old"))
	key.At(g.Caddy.URL+"/a/mcp").List(t).WantTools(t, "read_item")
	key.At(g.Caddy.URL+"/b/mcp").List(t).WantStatus(t, 401)
}
