package idp

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/platform/fetch"
)

// metadata is what an issuer publishes of itself.
type metadata struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	UserInfo      string   `json:"userinfo_endpoint"`
	Keys          string   `json:"jwks_uri"`
	Scopes        []string `json:"scopes_supported"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
	SendsIss      bool     `json:"authorization_response_iss_parameter_supported"`
}

// SameIssuer forgives the trailing slash, which some issuers have and people leave out.
func SameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func discover(ctx context.Context, client *http.Client, issuer, url string) (metadata, error) {
	m, _, err := fetch.JSON[metadata](ctx, client, fetch.Request{URL: url})
	if err != nil {
		return m, err
	}
	if !SameIssuer(m.Issuer, issuer) {
		return m, fmt.Errorf("%s calls the issuer %.200q: the config must have that exact URL", url, m.Issuer)
	}
	for _, endpoint := range []string{m.Authorization, m.Token, m.UserInfo, m.Keys} {
		// Only an issuer on loopback is plain http, and may have such endpoints.
		plain := strings.HasPrefix(endpoint, "http://") && strings.HasPrefix(issuer, "http://")
		if endpoint != "" && !strings.HasPrefix(endpoint, "https://") && !plain {
			return m, fmt.Errorf("%s names the endpoint %.200q, which is not https", url, endpoint)
		}
	}
	return m, nil
}

func openIDConfiguration(issuer string) string {
	return strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
}
