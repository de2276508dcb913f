package signin

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/policy"
)

// ClientIdentifier tells apart the clients whom nothing has authenticated.
type ClientIdentifier interface {
	// ClientIdentity is a digest of a client's Authorization and of all that the upstream
	// is told of the client, or "" if that is nothing.
	ClientIdentity(authorization string, request credential.Values) string
}

// External knows callers under `sign_in off`, where an earlier handler or the upstream authenticates.
type External struct {
	// Values returns a request's placeholders.
	Values  func(*http.Request) credential.Values
	Clients ClientIdentifier
}

var anonymous = &policy.Caller{ID: "anonymous", Token: policy.CeilingDelete}

// Authenticate returns the caller of a request. It refuses nobody.
func (e External) Authenticate(r *http.Request, _ string) (*policy.Caller, *wire.Error) {
	values := e.Values(r)
	if id, _ := values.GetString(credential.UserID); id != "" {
		return namedCaller(id, values), nil
	}
	identity := e.Clients.ClientIdentity(wire.Header(r.Header, "Authorization"), values)
	if identity == "" {
		return anonymous, nil
	}
	return &policy.Caller{ID: "credential:" + identity, Token: policy.CeilingDelete}, nil
}

// namedCaller returns the caller whom an earlier handler has named.
func namedCaller(id string, values credential.Values) *policy.Caller {
	c := &policy.Caller{ID: "user:" + id, Subject: id, Token: policy.CeilingDelete}

	email, _ := values.GetString(credential.UserEmail)
	c.Email = strings.TrimSpace(email)
	if strings.Contains(id, "@") {
		c.Email = cmp.Or(c.Email, id)
		c.OtherEmails = []string{id}
	}
	if at := strings.LastIndexByte(c.Email, '@'); at >= 0 {
		c.Domain = c.Email[at+1:]
	}

	teams, _ := values.GetString(credential.UserTeams)
	for team := range strings.SplitSeq(teams, ",") {
		team = strings.TrimSpace(team)
		if team != "" {
			c.Teams = append(c.Teams, team)
		}
	}
	return c
}
