package oauthsrv_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// exportFor returns the decision of `deny export for <who>` on a caller.
func exportFor(t *testing.T, who string, caller *policy.Caller) policy.Decision {
	t.Helper()
	p, err := policy.New(policy.Config{Deny: []policy.DenyRule{{Tools: []string{"export"}, For: []string{who}}}})
	testenv.Must(t, err)
	return p.Classify(policy.Tool{Name: "export", Level: policy.Read}).Decide(caller, nil)
}

func wantDenied(t *testing.T, who string, caller *policy.Caller, reason string) {
	t.Helper()
	d := exportFor(t, who, caller)
	same(t, d.Verdict, policy.Denied)
	has(t, d.Explain(), reason)
}

func TestDenyFollowsAPersonWhoChangesAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newOIDC(newWeb(), okta, ana(object{"groups": "staff"}))
		a := newSite(t, p.allowing("team:staff")).app()
		got := p.connect(a)

		p.claims["email"] = "other@example.com"
		a.restart(11 * time.Minute)
		got = a.refresh(got.refresh).tokens()
		caller := a.accepts(got.access)
		same(t, caller.Email, "other@example.com")
		wantDenied(t, "ana@example.com", caller, "have had")
		same(t, exportFor(t, "bo@example.com", caller).Verdict, policy.Allowed)

		// Withdrawing the permission at the provider deletes the person here.
		p.ended = true
		a.restart(11 * time.Minute)
		a.refresh(got.refresh).want(400, "invalid_grant")
		p.ended = false
		a.restart(100 * day)
		time.Sleep(2 * time.Hour) // on the fake clock, so that the sweep runs
		a = a.app()
		wantDenied(t, "ana@example.com", a.accepts(p.connect(a).access), "have had")
	})
}

func TestDenyRefusesAPersonWithNoVerifiedAddress(t *testing.T) {
	for _, claims := range []object{{"email_verified": false}, {"email": nil}} {
		claims["groups"] = "staff"
		p := newOIDC(newWeb(), okta, ana(claims))
		a := newSite(t, p.allowing("team:staff")).app()
		wantDenied(t, "bo@example.com", a.accepts(p.connect(a).access), "no verified address")
	}
}

func TestDenyKnowsEveryAddressAtGitHub(t *testing.T) {
	p := newGitHub(newWeb())
	p.api["/user/emails"] = []object{
		{"email": "cat@home.example", "verified": true, "primary": true}, {"email": "cat@example.com", "verified": true},
	}
	p.api["/user/orgs"] = []object{{"login": "acme"}}
	a := newSite(t, p.allowing("team:acme")).app()
	wantDenied(t, "cat@example.com", a.accepts(p.connect(a).access), "that you have")
}

func TestDenyFollowsATrustedIssuersCaller(t *testing.T) {
	s, _ := trustingSite(t)
	as := func(email string) *policy.Caller {
		return s.accepts(firstKey.sign(robot, object{"email": email, "email_verified": true}))
	}
	wantDenied(t, "ana@example.com", s.accepts(firstKey.sign(robot)), "no verified address")
	as("ana@example.com")
	s.reload()
	wantDenied(t, "ana@example.com", as("other@example.com"), "have had")
	same(t, exportFor(t, "bo@example.com", as("other@example.com")).Verdict, policy.Allowed)

	// No number of changes pushes an address out, or hides a later one.
	for i := range 100 {
		as(fmt.Sprintf("n%d@example.com", i))
	}
	as("bo@example.com")
	wantDenied(t, "ana@example.com", as("last@example.com"), "have had")
	wantDenied(t, "bo@example.com", as("last@example.com"), "does not know all")
}

func TestAddressFromSignInHoldsForTheSameIssuersTokens(t *testing.T) {
	p := newOIDC(newWeb(), okta, ana(object{"groups": "staff"}))
	a := newSite(t, p.allowing("team:staff"), func(c *oauthsrv.Config) {
		c.TrustedIssuers = []oauthsrv.TrustedIssuer{{Issuer: okta, Audience: "mcp"}}
	}).app()
	p.connect(a)
	token := firstKey.sign(p.claims, object{"iss": okta, "aud": "mcp", "email": "other@example.com"})
	wantDenied(t, "ana@example.com", a.accepts(token), "have had")
}
