package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// visit is what an SDK's client is to do after it has discovered the
// authorization server, registered and signed in.
type visit struct {
	url, version, passphrase    string
	allowed, arguments, refused string
}

// report is what the client saw. It got Result after refreshing its token.
type report struct {
	Version, Result, Refusal string
	Tools                    []string
}

// sdkTokens is a token source that a test can make refresh.
type sdkTokens struct {
	mu     sync.Mutex
	config *oauth2.Config
	token  *oauth2.Token
}

func (s *sdkTokens) Token() (_ *oauth2.Token, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token, err = s.config.TokenSource(context.Background(), s.token).Token()
	return s.token, err
}

func (s *sdkTokens) expire() (refreshToken string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = &oauth2.Token{RefreshToken: s.token.RefreshToken}
	return s.token.RefreshToken
}

func sdkInGo(t *testing.T, v visit) report {
	t.Helper()
	var tokens sdkTokens
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Go SDK", RedirectURIs: []string{harness.Callback}, GrantTypes: []string{"authorization_code", "refresh_token"},
		}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			back := harness.NewBrowser(harness.Callback).Approve(t, args.URL, v.passphrase, "").Query()
			return &auth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, nil
		},
		NewTokenSource: func(_ context.Context, config *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			tokens.config, tokens.token = config, token
			return &tokens, nil
		},
	})
	must(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: v.url, OAuthHandler: handler}, &mcp.ClientSessionOptions{ProtocolVersion: v.version})
	must(t, err)
	defer session.Close()
	call := func(tool string, isError bool) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(v.arguments)})
		must(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != isError {
			t.Errorf("%s: isError is %v: %s", tool, result.IsError, text)
		}
		return text
	}

	r := report{Version: session.InitializeResult().ProtocolVersion}
	for tool, err := range session.Tools(t.Context(), nil) {
		must(t, err)
		r.Tools = append(r.Tools, tool.Name)
	}
	r.Refusal = call(v.refused, true)
	before := tokens.expire()
	r.Result = call(v.allowed, false)
	if tokens.expire() == before {
		t.Error("the refresh token was not replaced")
	}
	return r
}

func sdkInTypeScript(major string) func(*testing.T, visit) report {
	return func(t *testing.T, v visit) (r report) {
		t.Helper()
		cmd := testenv.Node(t, "client.js", major, v.version, v.url, v.allowed, v.arguments, v.refused)
		stdin, err := cmd.StdinPipe()
		must(t, err)
		client := testenv.Start(t, cmd)
		await := func(pattern string) string {
			line := regexp.MustCompile(`(?m)^` + pattern + `\n`)
			client.Await(t, pattern, func() bool { return line.MatchString(client.Output()) })
			return line.FindStringSubmatch(client.Output())[1]
		}
		fmt.Fprintln(stdin, harness.NewBrowser(harness.Callback).Approve(t, await(`open (.*)`), v.passphrase, ""))
		must(t, json.Unmarshal([]byte(await(`(\{".*)`)), &r))
		return r
	}
}

var sdks = []struct {
	name     string
	run      func(*testing.T, visit) report
	versions []string
}{
	{"Go", sdkInGo, []string{"2025-03-26", "2025-06-18", harness.Sessions, harness.Stateless}},
	{"TypeScript 2", sdkInTypeScript("2"), []string{harness.Sessions, harness.Stateless}},
	{"TypeScript 1", sdkInTypeScript("1"), []string{harness.Sessions}},
}

func TestSDKClientsAtTheHelpdesk(t *testing.T) {
	t.Parallel()
	for _, sdk := range sdks {
		for _, version := range sdk.versions {
			t.Run(sdk.name+" "+version, func(t *testing.T) {
				t.Parallel()
				caddy := harness.Start(t, harness.Gate(harness.Helpdesk(t), ownerLine, "group tickets {\nceiling stage\n}"))
				got := sdk.run(t, visit{caddy.URL + "/mcp", version, harness.Passphrase, "get_ticket", `{"id":2}`, "delete_ticket"})

				if want := []string{"draft_reply", "get_ticket", "list_macros", "list_tickets"}; got.Version != version || !slices.Equal(got.Tools, want) {
					t.Errorf("want %s and %q, got %+v", version, want, got)
				}
				harness.WantText(t, got.Refusal, "delete", "stage", "tickets")
				harness.WantText(t, got.Result, "Charged twice") // so the ticket is still there
			})
		}
	}
}

// That server has sessions only, so a newer client has to fall back through the gate.
func TestTwoLineConfigInFrontOfServerEverything(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, harness.Gate(harness.ServerEverything(t, "streamableHttp")))
	for _, sdk := range sdks {
		t.Run(sdk.name, func(t *testing.T) {
			got := sdk.run(t, visit{caddy.URL + "/mcp", slices.Max(sdk.versions), caddy.OwnerPassphrase(t), "echo", `{"message":"hello"}`, "toggle-simulated-logging"})
			tools := strings.Join(got.Tools, " ")
			harness.WantText(t, tools, "echo", "get-sum", "get-tiny-image")
			harness.WantNoText(t, tools, "toggle-", "gzip-", "simulate-")
			harness.WantText(t, got.Result, "hello")
			harness.WantText(t, got.Refusal, "write", "read", "othing was sent")
		})
	}
}

func TestUpstreamWithRebindingProtection(t *testing.T) {
	t.Parallel()
	helpdesk := harness.Helpdesk(t)
	harness.Client{URL: "http://" + helpdesk + "/mcp"}.With("Host", "mcp.example.test").List(t).WantStatus(t, http.StatusForbidden)

	caddy := harness.Start(t, "http://mcp.example.test:{$PORT} {\nmcp https://mcp.example.test\nreverse_proxy "+helpdesk+"\n}")
	client := caddy.Client(caddy.Key(t, "ana", "read")).With("Host", "mcp.example.test").With("Origin", "https://mcp.example.test")
	client.Call(t, "get_ticket", `{"id":1}`).WantResult(t, "password")
	client.Initialize(t).Call(t, "get_ticket", `{"id":1}`).WantResult(t, "password")
}
