package oauthsrv_test

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

const okta = "https://login.example.com"

// mockProvider is an OpenID Connect provider, Google or GitHub, as their references describe them.
type mockProvider struct {
	*web
	issuer string
	// claims go in the ID token, and userInfo is that endpoint's answer.
	claims, userInfo object
	// api holds GitHub's lists, by path.
	api map[string][]object
	// asked is the latest authorization request.
	asked   url.Values
	codes   map[string]url.Values
	refresh string
	// ended means that the account was suspended, or the app's permission withdrawn.
	ended bool
}

func (p *mockProvider) allowing(who ...string) option {
	return func(c *oauthsrv.Config) {
		p.use(c)
		c.OwnerPassphrase, c.Allow = "", who
		c.Providers = []oauthsrv.Provider{{Issuer: p.issuer, ClientID: "gate", Secret: "gate-secret"}}
	}
}

// redeem checks a request to the token endpoint, and returns the authorization request behind it.
func (p *mockProvider) redeem(r *http.Request) (url.Values, bool) {
	id, secret, _ := r.BasicAuth()
	if cmp.Or(id, r.FormValue("client_id")) != "gate" || cmp.Or(secret, r.FormValue("client_secret")) != "gate-secret" || p.ended {
		return nil, false
	}
	if r.FormValue("grant_type") == "refresh_token" {
		return nil, r.FormValue("refresh_token") == p.refresh
	}
	asked := p.codes[r.FormValue("code")]
	delete(p.codes, r.FormValue("code"))
	return asked, asked.Get("redirect_uri") == issuer+"/callback" && r.FormValue("redirect_uri") == issuer+"/callback" &&
		asked.Get("code_challenge_method") == "S256" &&
		asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
}

func newOIDC(w *web, at string, claims object) *mockProvider {
	p := &mockProvider{web: w, issuer: at, claims: claims, userInfo: object{"sub": claims["sub"]}, codes: map[string]url.Values{}}
	google := at == oauthsrv.Google
	scopes := []string{"openid", "email", "profile"}
	if !google {
		scopes = append(scopes, "groups", "offline_access")
	}
	w.serve(at+"/.well-known/openid-configuration", 200, object{
		"issuer": at, "authorization_endpoint": at + "/auth", "token_endpoint": at + "/token", "userinfo_endpoint": at + "/userinfo",
		"jwks_uri": at + "/keys", "scopes_supported": scopes, "authorization_response_iss_parameter_supported": true,
	})
	w.serve(at+"/keys", 200, object{"keys": firstKey.set()["keys"].([]any)[1:]})
	w.routes[at+"/userinfo"] = func(w http.ResponseWriter, _ *http.Request) { answer(w, 200, p.userInfo) }
	w.routes[at+"/token"] = func(w http.ResponseWriter, r *http.Request) {
		asked, ok := p.redeem(r)
		if !ok {
			answer(w, 400, object{"error": "invalid_grant"})
			return
		}
		body := object{
			"access_token": "at", "token_type": "Bearer",
			"id_token": firstKey.sign(object{"iss": at, "aud": "gate", "nonce": asked.Get("nonce")}, p.claims),
		}
		// Google gives a refresh token once, at consent. The others rotate theirs.
		offline := asked.Get("access_type") == "offline" || strings.Contains(asked.Get("scope"), "offline_access")
		if offline && strings.Contains(asked.Get("prompt"), "consent") || asked == nil && !google {
			p.refresh = "upstream-" + rand.Text()
			body["refresh_token"] = p.refresh
		}
		answer(w, 200, body)
	}
	return p
}

func newGitHub(w *web) *mockProvider {
	p := &mockProvider{web: w, issuer: oauthsrv.GitHub, codes: map[string]url.Values{}, api: map[string][]object{}}
	w.routes["https://github.com/login/oauth/access_token"] = func(w http.ResponseWriter, r *http.Request) {
		// GitHub answers with a form unless asked for JSON, and with 200 even for an error.
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
		if _, ok := p.redeem(r); ok {
			fmt.Fprint(w, "access_token=gho_token&scope=read%3Aorg%2Cuser%3Aemail&token_type=bearer")
		} else {
			fmt.Fprint(w, "error=bad_verification_code")
		}
	}
	for _, path := range []string{"/user", "/user/emails", "/user/orgs", "/user/teams"} {
		w.routes["https://api.github.com"+path] = func(w http.ResponseWriter, r *http.Request) {
			size, _ := strconv.Atoi(cmp.Or(r.FormValue("per_page"), "30"))
			page, _ := strconv.Atoi(cmp.Or(r.FormValue("page"), "1"))
			list, size := p.api[path], min(size, 100)
			switch {
			case p.ended || r.Header.Get("Authorization") != "Bearer gho_token":
				answer(w, 401, object{"message": "Bad credentials"})
			case r.UserAgent() == "" || p.asked.Get("scope") != "user:email read:org":
				answer(w, 403, object{"message": "Forbidden"})
			case path == "/user":
				answer(w, 200, object{"id": 583231, "login": "octocat", "email": "public@example.com"})
			default:
				if page*size < len(list) {
					w.Header().Set("Link", fmt.Sprintf(`<https://api.github.com%s?page=%d>; rel="next"`, path, page+1))
				}
				answer(w, 200, list[min((page-1)*size, len(list)):min(page*size, len(list))])
			}
		}
	}
	return p
}

// visit goes from a page of the site to the provider, and returns the path that the provider sends the browser back to.
func (p *mockProvider) visit(b *browser, link string, changes ...string) string {
	b.t.Helper()
	p.asked = b.submit(b.get(link).want(200, "Continue with"), "provider", p.issuer).sentBack()
	code := rand.Text()
	p.codes[code] = p.asked
	return "/callback?" + params(url.Values{"code": {code}, "state": {p.asked.Get("state")}, "iss": {p.issuer}}, changes...).Encode()
}

// signIn returns the page that follows a sign-in, in a new browser.
func (p *mockProvider) signIn(a *app) reply {
	a.t.Helper()
	b := a.browser()
	return b.get(p.visit(b, a.link()))
}

func (p *mockProvider) connect(a *app) tokens {
	a.t.Helper()
	b := a.browser()
	return a.redeem(b.submit(b.get(p.visit(b, a.link())).want(200, `name="level"`)).sentBack().Get("code")).tokens()
}

func ana(more object) object {
	claims := object{"sub": "ana-1", "email": "Ana@Example.com", "email_verified": true}
	maps.Copy(claims, more)
	return claims
}
