package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Visit is what an SDK's client is to do after it has discovered the
// authorization server, registered and signed in.
type Visit struct {
	URL, Version, Passphrase    string
	Allowed, Arguments, Refused string
}

// Report is what the client saw. It got Result after refreshing its token.
type Report struct {
	Version, Result, Refusal string
	Tools                    []string
}

// SDKs are the official clients, each with the protocol revisions that it speaks.
var SDKs = []struct {
	Name     string
	Run      func(*testing.T, Visit) Report
	Versions []string
}{
	{"Go", SDKInGo, []string{"2025-03-26", "2025-06-18", Sessions, Stateless}},
	{"TypeScript 2", sdkInTypeScript("2"), []string{Sessions, Stateless}},
	{"TypeScript 1", sdkInTypeScript("1"), []string{Sessions}},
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

// SDKInGo makes a visit with the Go SDK.
func SDKInGo(t *testing.T, v Visit) Report {
	t.Helper()
	var tokens sdkTokens
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Go SDK", RedirectURIs: []string{Callback}, GrantTypes: []string{"authorization_code", "refresh_token"},
		}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			back := NewBrowser(Callback).Approve(t, args.URL, v.Passphrase, "").Query()
			return &auth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, nil
		},
		NewTokenSource: func(_ context.Context, config *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			tokens.config, tokens.token = config, token
			return &tokens, nil
		},
	})
	testenv.Must(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: v.URL, OAuthHandler: handler}, &mcp.ClientSessionOptions{ProtocolVersion: v.Version})
	testenv.Must(t, err)
	defer session.Close()
	call := func(tool string, isError bool) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(v.Arguments)})
		testenv.Must(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		if result.IsError != isError {
			t.Errorf("%s: isError is %v: %s", tool, result.IsError, text)
		}
		return text
	}

	r := Report{Version: session.InitializeResult().ProtocolVersion}
	for tool, err := range session.Tools(t.Context(), nil) {
		testenv.Must(t, err)
		r.Tools = append(r.Tools, tool.Name)
	}
	r.Refusal = call(v.Refused, true)
	before := tokens.expire()
	r.Result = call(v.Allowed, false)
	if tokens.expire() == before {
		t.Error("the refresh token was not replaced")
	}
	return r
}

func sdkInTypeScript(major string) func(*testing.T, Visit) Report {
	return func(t *testing.T, v Visit) (r Report) {
		t.Helper()
		cmd := testenv.Node(t, "client.js", major, v.Version, v.URL, v.Allowed, v.Arguments, v.Refused)
		stdin, err := cmd.StdinPipe()
		testenv.Must(t, err)
		client := testenv.Start(t, cmd)
		await := func(pattern string) string {
			line := regexp.MustCompile(`(?m)^` + pattern + `\n`)
			client.Await(t, pattern, func() bool { return line.MatchString(client.Output()) })
			return line.FindStringSubmatch(client.Output())[1]
		}
		fmt.Fprintln(stdin, NewBrowser(Callback).Approve(t, await(`open (.*)`), v.Passphrase, ""))
		testenv.Must(t, json.Unmarshal([]byte(await(`(\{".*)`)), &r))
		return r
	}
}
