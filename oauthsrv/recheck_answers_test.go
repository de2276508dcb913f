package oauthsrv_test

import (
	"maps"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// outcome is what a provider's refusal does to a person's clients.
type outcome int

const (
	// ends revokes their grants.
	ends outcome = iota
	// holds gives them no tokens, and keeps their grants.
	holds
	// passes lets the provider's last word stand.
	passes
)

// wantOutcome connects two clients, has the provider refuse, and has it recover.
func wantOutcome(t *testing.T, p *mockProvider, want outcome, refuse func()) {
	t.Helper()
	a := newSite(t, p.allowing("anyone")).app()
	got, sibling := p.connect(a), p.connect(a)
	healthy := maps.Clone(p.routes)
	refuse()
	a.restart(11 * time.Minute)
	switch want {
	case ends:
		a.refresh(got.refresh).want(400, "invalid_grant")
		a.rejects(sibling.access, "revoked")
		return
	case holds:
		a.refresh(got.refresh).want(503)
		a.refresh(sibling.refresh).want(503) // too soon to ask the provider again
	case passes:
		got = a.refresh(got.refresh).tokens()
		a.restart(7 * day)
		a.refresh(got.refresh).want(503)
	}
	a.restart(59 * time.Minute)
	a.refresh(got.refresh).want(503)
	a.restart(time.Minute)
	a.refresh(got.refresh).want(400, "invalid_grant", "Sign in again")

	p.routes = healthy
	a.restart(time.Minute)
	got = a.refresh(got.refresh).tokens()
	p.down = true
	a.restart(time.Hour)
	a.refresh(got.refresh).tokens() // the hold is gone
}

func TestWhatAProvidersRefusalMeans(t *testing.T) {
	for _, test := range []struct {
		name   string
		status int
		code   string
		want   outcome
	}{
		{"Dex or Zitadel, dead token", 400, "invalid_request", ends},
		{"Zitadel, not found", 404, "invalid_request", ends},
		{"Keycloak or Entra, disabled user", 400, "invalid_grant", ends},
		{"Auth0, blocked user", 403, "invalid_grant", ends},
		{"Dex, connector refuses", 500, "invalid_request", holds},
		{"unknown refusal", 403, "unauthorized", holds},
		{"wrong secret", 401, "invalid_client", passes},
		{"wrong secret, as Auth0 says it", 401, "access_denied", passes},
		{"changed registration", 400, "unauthorized_client", passes},
		{"rate limit", 429, "invalid_request", passes},
		{"outage", 500, "server_error", passes},
		{"proxy in front", 403, "", passes},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newOIDC(newWeb(), okta, ana(nil))
				wantOutcome(t, p, test.want, func() { p.serve(okta+"/token", test.status, object{"error": test.code}) })
			})
		})
	}
}

func TestWhatGitHubsRefusalMeans(t *testing.T) {
	for _, test := range []struct {
		message, header, value string
		want                   outcome
	}{
		{"Sorry. Your account was suspended.", "X-Ratelimit-Remaining", "59", ends},
		{"Resource not accessible by integration", "X-Ratelimit-Remaining", "4999", holds},
		{"Forbidden", "X-Ratelimit-Remaining", "0", passes},
		{"Slow down", "Retry-After", "60", passes},
		{"You have exceeded a secondary rate limit.", "X-Ratelimit-Remaining", "4999", passes},
	} {
		t.Run(test.message, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newGitHub(newWeb())
				wantOutcome(t, p, test.want, func() {
					for url := range p.routes {
						p.routes[url] = func(w http.ResponseWriter, _ *http.Request) {
							w.Header().Set(test.header, test.value)
							answer(w, 403, object{"message": test.message})
						}
					}
				})
			})
		})
	}
}

// A provider that takes the secret in one way may call the other an invalid request.
func TestInvalidRequestAboutTheSecretEndsNobody(t *testing.T) {
	for _, test := range []struct {
		method                  string
		basicAnswer, bodyAnswer string
		want                    outcome
	}{
		{"client_secret_post", "invalid_request", "invalid_client", passes},
		{"client_secret_post", "invalid_client", "invalid_request", ends},
		{"client_secret_basic", "invalid_client", "invalid_request", passes},
		{"client_secret_basic", "invalid_request", "invalid_client", ends},
	} {
		t.Run(test.method+" "+test.basicAnswer, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newOIDC(newWeb(), okta, ana(nil))
				p.serve(okta+"/.well-known/openid-configuration", 200, object{
					"issuer": okta, "authorization_endpoint": okta + "/auth", "token_endpoint": okta + "/token",
					"jwks_uri": okta + "/keys", "scopes_supported": []string{"offline_access"},
					"token_endpoint_auth_methods_supported": []string{test.method},
				})
				wantOutcome(t, p, test.want, func() {
					p.routes[okta+"/token"] = func(w http.ResponseWriter, r *http.Request) {
						code := test.bodyAnswer
						if _, _, basic := r.BasicAuth(); basic {
							code = test.basicAnswer
						}
						answer(w, 400, object{"error": code})
					}
				})
			})
		})
	}
}

// Until the second way has had an answer, invalid_request may be about the secret.
func TestInvalidRequestAndThenAnOutageEndsNobody(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusBadGateway} {
		synctest.Test(t, func(t *testing.T) {
			p := newOIDC(newWeb(), okta, ana(nil))
			wantOutcome(t, p, holds, func() {
				p.routes[okta+"/token"] = func(w http.ResponseWriter, r *http.Request) {
					if _, _, basic := r.BasicAuth(); basic {
						answer(w, 400, object{"error": "invalid_request"})
						return
					}
					w.WriteHeader(status)
				}
			})
		})
	}
}
