package caddymodule

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

const (
	userID    = credential.UserID
	userEmail = credential.UserEmail
	userTeams = credential.UserTeams
)

// bearerAuth knows callers by the tokens and keys of the gate's own server.
type bearerAuth struct{ server *oauthsrv.Server }

func (a bearerAuth) Authenticate(r *http.Request, path string) (*policy.Caller, *wire.Error) {
	scheme, token, _ := strings.Cut(wire.Header(r.Header, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, a.challenge(path, "Sign in, or send an API key, as `Authorization: Bearer …`.", nil)
	}
	caller, err := a.server.Authenticate(r.Context(), strings.TrimSpace(token), path)
	switch {
	case errors.Is(err, oauthsrv.ErrUnavailable):
		// A 401 would make the client throw away a token that may be good.
		return nil, &wire.Error{
			Status: http.StatusServiceUnavailable, Code: wire.CodeInternal, Header: http.Header{"Retry-After": {"5"}},
			Message: "The gate cannot check tokens at the moment. Keep yours, and try again shortly.",
		}
	case err != nil:
		return nil, a.challenge(path, "The token is refused: "+err.Error()+".", err)
	}
	return caller, nil
}

func (a bearerAuth) challenge(path, message string, cause error) *wire.Error {
	return &wire.Error{
		Status: http.StatusUnauthorized, Code: wire.CodeRefused, Message: message,
		Header: http.Header{"Www-Authenticate": {a.server.Challenge(path, cause)}},
	}
}

// externalAuth knows callers under `sign_in off`, where something else authenticates.
type externalAuth struct{}

var anonymous = &policy.Caller{ID: "anonymous", Token: policy.CeilingDelete}

func (externalAuth) Authenticate(r *http.Request, _ string) (*policy.Caller, *wire.Error) {
	repl := replacer(r)
	if id, _ := repl.GetString(userID); id != "" {
		return namedCaller(id, repl), nil
	}
	if authorization := wire.Header(r.Header, "Authorization"); authorization != "" {
		sum := sha256.Sum256([]byte(authorization))
		return &policy.Caller{ID: "credential:" + hex.EncodeToString(sum[:16]), Token: policy.CeilingDelete}, nil
	}
	return anonymous, nil
}

// namedCaller is the caller whom an earlier handler has named.
func namedCaller(id string, repl *caddy.Replacer) *policy.Caller {
	c := &policy.Caller{ID: "user:" + id, Subject: id, Token: policy.CeilingDelete}
	email, _ := repl.GetString(userEmail)
	c.Email = strings.TrimSpace(email)
	if strings.Contains(id, "@") {
		c.Email = cmp.Or(c.Email, id)
		c.OtherEmails = []string{id}
	}
	if at := strings.LastIndexByte(c.Email, '@'); at >= 0 {
		c.Domain = c.Email[at+1:]
	}
	teams, _ := repl.GetString(userTeams)
	for team := range strings.SplitSeq(teams, ",") {
		team = strings.TrimSpace(team)
		if team != "" {
			c.Teams = append(c.Teams, team)
		}
	}
	return c
}

func replacer(r *http.Request) *caddy.Replacer {
	repl, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	return repl
}

// placeholders provides what is known of a request on its way upstream.
func placeholders(req *upstream.Request) caddy.ReplacerFunc {
	return func(key string) (any, bool) { return credential.Placeholder(req, key) }
}
