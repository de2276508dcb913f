package caddymodule

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/policy"
)

// clientIdentifier is an upstream that may be told more of a client than its Authorization header.
type clientIdentifier interface {
	ClientIdentity(authorization string, request credential.Values) string
}

// forwardedAuth tells apart the callers whom no earlier handler has named, by
// all that the upstream is told of them.
type forwardedAuth struct {
	externalAuth
	upstream clientIdentifier
}

// signInOff returns the authenticator of an endpoint with no sign-in.
func signInOff(up upstream.Upstream) ingress.Authenticator {
	if identifier, ok := up.(clientIdentifier); ok {
		return forwardedAuth{upstream: identifier}
	}
	return externalAuth{}
}

func (a forwardedAuth) Authenticate(r *http.Request, path string) (*policy.Caller, *wire.Error) {
	caller, refusal := a.externalAuth.Authenticate(r, path)
	if refusal != nil || caller.Subject != "" {
		return caller, refusal
	}
	identity := a.upstream.ClientIdentity(wire.Header(r.Header, "Authorization"), replacer(r))
	if identity == "" {
		return caller, nil
	}
	identified := *caller
	identified.ID = "credential:" + identity
	return &identified, nil
}

// gateCookie matches the cookies of the sign-in pages.
var gateCookie = regexp.MustCompile(`^\s*(__Host-)?mcp_[\w-]{6}_`)

// dropGateCookies keeps a browser's sign-in from the upstream, even if a later
// handler passes on {header.Cookie}.
func dropGateCookies(h http.Header) {
	for i, line := range h["Cookie"] {
		others := slices.DeleteFunc(strings.Split(line, ";"), gateCookie.MatchString)
		h["Cookie"][i] = strings.TrimSpace(strings.Join(others, ";"))
	}
}
