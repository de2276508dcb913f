package deploy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// wantMainJobOver is wantMainJob for a client and a browser that need their own transport.
func wantMainJobOver(t *testing.T, transport http.RoundTripper, base string) {
	harness.BothEras(t, func(t *testing.T, version string) {
		web := &http.Client{Transport: transport}
		v := helpdeskVisit(base, version)
		signIn := auth.AuthorizationCodeHandlerConfig{Client: web}
		signIn.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{harness.Callback}},
		}
		signIn.AuthorizationCodeFetcher = func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			back := harness.NewBrowser(harness.Callback).WithTransport(transport).Approve(t, args.URL, v.Passphrase, "").Query()
			return &auth.AuthorizationResult{Code: back.Get("code"), State: back.Get("state"), Iss: back.Get("iss")}, nil
		}
		handler, err := auth.NewAuthorizationCodeHandler(&signIn)
		testenv.Must(t, err)
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
			&mcp.StreamableClientTransport{Endpoint: v.URL, HTTPClient: web, OAuthHandler: handler},
			&mcp.ClientSessionOptions{ProtocolVersion: version})
		testenv.Must(t, err)
		defer session.Close()
		var got harness.Report
		for tool, err := range session.Tools(t.Context(), nil) {
			testenv.Must(t, err)
			got.Tools = append(got.Tools, tool.Name)
		}
		for tool, text := range map[string]*string{v.Allowed: &got.Result, v.Refused: &got.Refusal} {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(v.Arguments)})
			testenv.Must(t, err)
			*text = result.Content[0].(*mcp.TextContent).Text
		}
		wantHelpdeskReport(t, got)
	})
}

func TestSiteWithInternalTLSAndHTTP2(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, "https://127.0.0.1:{$PORT} {\ntls internal\nencode gzip\n"+
		"mcp https://127.0.0.1:{$PORT} {\nsign_in owner {env.PASSPHRASE}\n}\nreverse_proxy "+harness.Helpdesk(t)+"\n}")
	root, err := os.ReadFile(filepath.Join(caddy.Dir, "data/caddy/pki/authorities/local/root.crt"))
	testenv.Must(t, err)
	roots := x509.NewCertPool()
	onlyHTTP2 := new(http.Protocols)
	roots.AppendCertsFromPEM(root)
	onlyHTTP2.SetHTTP2(true)
	testenv.Eventually(t, "the certificate", func() bool {
		conn, err := tls.Dial("tcp", caddy.Addr, &tls.Config{RootCAs: roots})
		return err == nil && conn.Close() == nil
	})
	wantMainJobOver(t, &http.Transport{Protocols: onlyHTTP2, TLSClientConfig: &tls.Config{RootCAs: roots}}, "https://"+caddy.Addr)
}

func TestSiteBehindAnotherTLSProxy(t *testing.T) {
	t.Parallel()
	caddy := harness.New(t)
	inner, err := url.Parse(caddy.URL)
	testenv.Must(t, err)
	// It rewrites Host and sends no X-Forwarded-*, so the gate has only its public URL to go by.
	outer := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(inner) }})
	t.Cleanup(outer.Close)
	caddy.Configure(t, ":{$PORT} {\nmcp "+outer.URL+" {\nsign_in owner {env.PASSPHRASE}\n}\nreverse_proxy "+harness.Helpdesk(t)+"\n}")
	caddy.Start(t)
	wantMainJobOver(t, outer.Client().Transport, outer.URL)
}
