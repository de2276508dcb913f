package oauthsrv_test

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

func (s *site) key(name string, ceiling policy.Ceiling) string {
	return must(s.store.CreateKey(s.t.Context(), issuer, oauthsrv.APIKey{Name: name, Endpoint: s.cfg.Resources[0].Path, Ceiling: ceiling}))
}

// exec changes the database behind the server's back.
func (s *site) exec(query string) {
	db := must(sql.Open("sqlite", "file:"+s.file+"?_pragma=busy_timeout(60000)"))
	must(db.ExecContext(s.t.Context(), query))
	testenv.Must(s.t, db.Close())
}

func TestAPIKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newSite(t, twoEndpoints), t.Context()
		cli := s.openStore()
		spec := oauthsrv.APIKey{Name: "ci", Endpoint: "/a/mcp", Ceiling: policy.CeilingStage, Expires: time.Now().Add(time.Minute)}
		brief, lasting := must(cli.CreateKey(ctx, issuer+"/", spec)), s.key("cron", policy.CeilingRead)
		caller := s.accepts(brief)
		same(t, fmt.Sprint(caller.ID, caller.Kind == policy.Key, caller.Token), "key:citrue stage")
		_, err := s.Authenticate(ctx, brief, "/b/mcp")
		has(t, fmt.Sprint(err), "another endpoint")
		_, err = cli.CreateKey(ctx, issuer, spec)
		has(t, fmt.Sprint(err), "already exists")
		_, err = cli.CreateKey(ctx, issuer, oauthsrv.APIKey{Name: "a,owner", Ceiling: policy.CeilingRead})
		has(t, fmt.Sprint(err), "cannot name a key")
		s.rejects(must(cli.CreateKey(ctx, "https://other.example", spec)), "unknown")
		s.rejects(lasting+"x", "unknown")
		same(t, len(must(cli.Keys(ctx, issuer))), 2)

		s.accepts(lasting)
		testenv.Must(t, cli.RevokeKey(ctx, issuer, "cron"))
		time.Sleep(2 * time.Second)
		s.rejects(lasting, "revoked")
		same(t, cli.RevokeKey(ctx, issuer, "cron"), oauthsrv.ErrNotFound)
		time.Sleep(time.Minute)
		s.rejects(brief, "expired")
	})
}

func TestRevokingGrants(t *testing.T) {
	p := newOIDC(newWeb(), okta, ana(nil))
	s, ctx := newSite(t, p.allowing("anyone")), t.Context()
	first, second := s.app(), s.register(`{"client_name":"Second","redirect_uris":["`+callback+`"]}`)
	anaFirst, anaSecond := p.connect(first), p.connect(second)
	p.claims = object{"sub": "bo-1"}
	boFirst, boSecond, boThird := p.connect(first), p.connect(second), p.connect(first)
	revoke := func(f oauthsrv.GrantFilter, gone ...tokens) {
		t.Helper()
		same(t, len(must(s.Grants(ctx, f))), len(gone))
		for _, got := range gone {
			s.accepts(got.access)
		}
		same(t, must(s.RevokeGrants(ctx, f)), len(gone))
		for _, got := range gone {
			s.rejects(got.access, "revoked")
		}
	}
	_, err := s.RevokeGrants(ctx, oauthsrv.GrantFilter{})
	has(t, fmt.Sprint(err), "name the grant")
	revoke(oauthsrv.GrantFilter{Person: "' OR 1=1 --"})
	revoke(oauthsrv.GrantFilter{Person: "ANA@example.com", Client: first.id}, anaFirst)
	revoke(oauthsrv.GrantFilter{Client: "second"}, anaSecond, boSecond)
	revoke(oauthsrv.GrantFilter{Person: "login.example.com:bo-1"}, boFirst, boThird)
}

func TestAccountShowsAndEndsOnlyOwnGrants(t *testing.T) {
	p := newOIDC(newWeb(), okta, object{"sub": "bo"})
	a := newSite(t, p.allowing("anyone")).app()
	bos := p.connect(a)
	p.claims = ana(nil)
	anas, b := p.connect(a), a.browser()
	id := func(person string) string {
		return must(a.Grants(t.Context(), oauthsrv.GrantFilter{Person: person}))[0].ID
	}
	page := b.get(p.visit(b, "/account")).want(200, "Test app", "Ana@Example.com", id("ana-1"), "!"+id("bo"))
	b.submit(page, "disconnect", id("bo")).want(200, "!was disconnected")
	b.submit(page, "disconnect", id("ana-1"), "proof", "").want(200, "!was disconnected")
	a.accepts(anas.access)
	done := b.submit(page, "disconnect", id("ana-1")).want(200, "was disconnected", "No app is connected")
	a.rejects(anas.access, "revoked")
	a.accepts(bos.access)

	cookie := b.jar.Cookies(must(url.Parse(issuer)))
	b.submit(done).want(200, "Continue with")
	b.jar.SetCookies(must(url.Parse(issuer)), cookie)
	b.get("/account").want(200, "Continue with")
}

func TestSigningKeyRotationSignsNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newSite(t).app()
		published := func() int { return strings.Count(a.do("GET", "/jwks.json", "").want(200).Body.String(), `"kid"`) }
		header := func(got tokens) string { return strings.Split(got.access, ".")[0] }
		old := a.connect()
		time.Sleep(time.Second)
		cli := a.openStore()
		testenv.Must(t, errors.Join(cli.RotateSigningKey(t.Context()), cli.Close()))
		time.Sleep(2 * time.Second)
		fresh := a.refresh(old.refresh).tokens()
		same(t, header(fresh) != header(old), true)
		a.restart(59 * time.Minute)
		a.accepts(old.access)
		same(t, published(), 2)
		a.restart(10 * time.Minute)
		same(t, published(), 1)

		a.restart(30 * day)
		later := a.refresh(fresh.refresh).tokens()
		same(t, header(later) != header(fresh), true)
		a.accepts(later.access)
	})
}
