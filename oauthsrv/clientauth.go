package oauthsrv

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/ory/fosite"
)

// authenticateClient takes a secret from the header or the body, whichever method
// the client registered: many use another one than they registered.
func (s *Server) authenticateClient(r *http.Request, form url.Values) (*client, error) {
	id := cmp.Or(form.Get("client_id"), assertedClient(form))
	user, password, basic := r.BasicAuth()
	if basic {
		if s.configured[user] == nil {
			user = formDecoded(user)
		}
		id = cmp.Or(id, user)
		if id != user {
			return nil, fosite.ErrInvalidClient.WithHint(
				"The Authorization header and the body name different clients.")
		}
	}
	if id == "" {
		return nil, fosite.ErrInvalidClient.WithHint("The request has no client_id.")
	}

	c, err := s.findClient(r, id)
	if err != nil {
		return nil, err
	}
	offersAssertion := c.hasKeys() && form.Get("client_assertion") != ""
	if c.NeedsAssertion || offersAssertion {
		return c, s.checkAssertion(r.Context(), c, form)
	}
	if c.SecretHash != "" && !c.acceptsSecrets(form.Get("client_secret"), password) {
		return nil, fosite.ErrInvalidClient.WithHint("The client secret is missing or wrong.")
	}
	return c, nil
}

// acceptsSecrets reports whether a secret was sent, and each one that was sent is right.
func (c *client) acceptsSecrets(inBody, inHeader string) bool {
	if inBody == "" && inHeader == "" {
		return false
	}
	right := func(secret string) bool { return equal(hash(secret), c.SecretHash) }
	bodyOK := inBody == "" || right(inBody)
	headerOK := inHeader == "" || right(inHeader) || right(formDecoded(inHeader))
	return bodyOK && headerOK
}

// formDecoded undoes the encoding that RFC 6749 §2.3.1 asks for, and not all clients apply.
func formDecoded(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}
