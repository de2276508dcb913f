package oauthsrv_test

import (
	"errors"
	"testing"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

const (
	resourceDoc = "/.well-known/oauth-protected-resource"
	serverDoc   = "/.well-known/oauth-authorization-server"
)

func TestWellKnownProbes(t *testing.T) {
	s := newSite(t)
	probe := func(path string, status int, texts ...string) {
		t.Helper()
		same(t, s.Handles(path), true)
		h := s.do("GET", "https://spoofed.example"+path, "", "X-Forwarded-Host", "spoofed.example").
			want(status, append(texts, "!spoofed")...).Header()
		same(t, h.Get("Content-Type")+" "+h.Get("Access-Control-Allow-Origin"), "application/json *")
	}
	for _, path := range []string{resourceDoc, resourceDoc + "/mcp", "/mcp" + resourceDoc} {
		probe(path, 200, `"resource":"`+issuer+`/mcp"`, `"authorization_servers":["`+issuer+`"]`)
	}
	for _, path := range []string{serverDoc, serverDoc + "/mcp", "/mcp" + serverDoc} {
		probe(path, 200, `"issuer":"`+issuer+`"`, `"token_endpoint":"`+issuer+`/token"`, `"code_challenge_methods_supported":["S256"]`,
			`"client_id_metadata_document_supported":true`, `"token_endpoint_auth_methods_supported":["none",`,
			`iss_parameter_supported":true`)
	}
	for _, path := range []string{
		"/.well-known/openid-configuration", "/mcp/.well-known/openid-configuration", resourceDoc + "/other",
		serverDoc + "/x", "/.well-known/",
	} {
		probe(path, 404)
	}
	same(t, s.Handles("/mcp") || s.Handles("/") || s.Handles("/token/x"), false)

	s.reload(twoEndpoints, func(c *oauthsrv.Config) { c.HideIssSupport, c.HideDocumentSupport = true, true })
	probe(resourceDoc, 404)
	probe(resourceDoc+"/b/mcp", 200, `"resource":"`+issuer+`/b/mcp"`)
	probe(resourceDoc+"/old", 200, `"resource":"`+issuer+`/old"`)
	probe(serverDoc, 200, "!iss_parameter_supported", "!client_id_metadata_document_supported")

	s.reload(func(c *oauthsrv.Config) { c.Resources = []oauthsrv.Resource{{Path: "/"}} })
	probe(resourceDoc, 200, `"resource":"`+issuer+`"`)
	has(t, s.Challenge("/", nil), issuer+resourceDoc+`"`)
	s.accepts(s.app().connect("resource", issuer+"/").access)
}

func TestCrossOrigin(t *testing.T) {
	s := newSite(t)
	const headers = "authorization, content-type, mcp-protocol-version"
	for _, path := range []string{"/register", "/token", "/revoke", "/jwks.json", serverDoc, resourceDoc + "/mcp"} {
		h := s.do("OPTIONS", path, "", "Origin", "https://app.example", "Access-Control-Request-Headers", headers).want(204).Header()
		allowed := h.Get("Access-Control-Allow-Origin") + h.Get("Access-Control-Allow-Headers") + h.Get("Access-Control-Allow-Credentials")
		same(t, allowed, "*"+headers)
	}
	same(t, s.do("POST", "/token", "").want(400).Header().Get("Access-Control-Allow-Origin"), "*")
	for _, path := range []string{"/authorize", "/account", "/callback"} {
		same(t, s.do("OPTIONS", path, "", "Origin", "https://app.example").want(405).Header().Get("Access-Control-Allow-Origin"), "")
	}
}

func TestChallenges(t *testing.T) {
	a := newSite(t, func(c *oauthsrv.Config) { c.StepUp = true }).app()
	const metadata = `resource_metadata="` + issuer + resourceDoc + `/mcp"`
	same(t, a.Challenge("/mcp", nil), `Bearer `+metadata+`, scope="mcp:read"`)
	has(t, a.Challenge("/mcp", errors.New("a \"b\"\r\nc")), `error="invalid_token", error_description="a 'b'??c", `+metadata)
	a.do("GET", resourceDoc, "").want(200, `"scopes_supported":["mcp:read"]`)

	person := a.accepts(a.connect("scope", "mcp:read").access)
	challenge, _ := a.ScopeChallenge("/mcp", person, policy.Write)
	has(t, challenge, `error="insufficient_scope"`, metadata, `scope="mcp:read mcp:stage mcp:write"`)

	key := a.accepts(a.key("ci", policy.CeilingRead))
	for need, caller := range map[policy.Level]*policy.Caller{
		policy.Read: person, policy.Delete: person, policy.Activate: person, policy.Write: key,
	} {
		challenge, _ := a.ScopeChallenge("/mcp", caller, need)
		same(t, challenge, "")
	}
}

func TestQueryStaysInTheResourcesURL(t *testing.T) {
	const asked = "/mcp?codemode=false"
	a := newSite(t).app()
	has(t, a.Challenge(asked, nil), `resource_metadata="`+issuer+resourceDoc+asked+`"`)
	has(t, a.Challenge("/mcp?a=\"\r\n", nil), `/mcp?a='??", scope=`)
	same(t, a.do("GET", resourceDoc+asked, "").want(200).field("resource"), issuer+asked)

	token := a.connect("resource", issuer+asked, "scope", "mcp:read").access
	caller := must(a.Authenticate(t.Context(), token, asked))
	same(t, caller, a.accepts(token))
	challenge, _ := a.ScopeChallenge(asked, caller, policy.Write)
	has(t, challenge, resourceDoc+asked+`"`)
	_, err := a.Authenticate(t.Context(), token, "/other?codemode=false")
	has(t, err.Error(), "another endpoint")
}
