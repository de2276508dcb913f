package oauthsrv

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/ory/fosite"
)

// authenticateClient takes a secret from the header or the body, whichever the
// client registered for: many do not keep to their word. Each that is sent must be right.
func (s *Server) authenticateClient(r *http.Request, form url.Values) (*client, error) {
	id, posted := cmp.Or(form.Get("client_id"), assertedClient(form)), form.Get("client_secret")
	user, password, basic := r.BasicAuth()
	if basic {
		if s.configured[user] == nil {
			user = formDecoded(user)
		}
		id = cmp.Or(id, user)
		if id != user {
			return nil, fosite.ErrInvalidClient.WithHint("The Authorization header and the body name different clients.")
		}
	}
	if id == "" {
		return nil, fosite.ErrInvalidClient.WithHint("The request has no client_id.")
	}
	c, err := s.findClient(r, id)
	switch {
	case err != nil:
		return nil, err
	case c.NeedsAssertion || c.hasKeys() && form.Get("client_assertion") != "":
		return c, s.checkAssertion(r.Context(), c, form)
	case c.SecretHash == "":
		return c, nil
	}
	right := func(secret string) bool { return equal(hash(secret), c.SecretHash) }
	if posted+password == "" || posted != "" && !right(posted) || password != "" && !right(password) && !right(formDecoded(password)) {
		return nil, fosite.ErrInvalidClient.WithHint("The client secret is missing or wrong.")
	}
	return c, nil
}

// formDecoded undoes the encoding that RFC 6749 §2.3.1 asks for, and not all clients apply.
func formDecoded(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}
