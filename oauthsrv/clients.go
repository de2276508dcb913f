package oauthsrv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ory/fosite"

	"github.com/caddy-reach/caddy-reach/oauthsrv/internal/store"
)

const registeredPrefix = "mcpc_"

var (
	grantTypes  = []string{"authorization_code", "refresh_token"}
	authMethods = []string{"none", "client_secret_basic", "client_secret_post"}

	registrations = store.Table[client]{Kind: "client", PerSource: 2000, Total: 10000}

	errUnknownClient = fosite.ErrInvalidClient.WithHint("This client is not registered here. Register again.")
)

// client is what is known of an OAuth client, however it was registered.
type client struct {
	ID           string   `json:"id"`
	Name         string   `json:"name,omitempty"`
	RedirectURIs []string `json:"redirect_uris"`
	SecretHash   string   `json:"secret_hash,omitempty"`

	// vouched means that the operator configured it, or that a person has let it in.
	vouched bool
	// expires is when a self-registered client will be forgotten.
	expires time.Time
}

func (c *client) label() string { return cmp.Or(c.Name, "An unnamed app") }

func selfRegistered(id string) bool {
	return strings.HasPrefix(id, registeredPrefix) || strings.HasPrefix(id, "https://")
}

// Check returns what is wrong with the client, or nil.
func (c Client) Check() error {
	switch {
	case c.ID == "" || selfRegistered(c.ID):
		return fmt.Errorf("client %q needs an id of its own, such as my-app; a client that has a URL as its id needs no config", c.ID)
	case len(c.RedirectURIs) == 0:
		return fmt.Errorf("client %s needs a redirect_uri", c.ID)
	}
	for _, uri := range c.RedirectURIs {
		if err := CheckRedirectURI(uri); err != nil {
			return fmt.Errorf("client %s: %w", c.ID, err)
		}
	}
	return nil
}

func (s *Server) setUpClients() error {
	s.configured = map[string]*client{}
	for _, c := range s.cfg.Clients {
		if err := c.Check(); err != nil {
			return err
		}
		if s.configured[c.ID] != nil {
			return fmt.Errorf("client %s is given twice", c.ID)
		}
		s.configured[c.ID] = &client{ID: c.ID, Name: c.ID, RedirectURIs: c.RedirectURIs, vouched: true}
		if c.Secret != "" {
			s.configured[c.ID].SecretHash = hash(c.Secret)
		}
	}
	return nil
}

func (s *Server) findClient(r *http.Request, id string) (*client, error) {
	if c := s.configured[id]; c != nil {
		return c, nil
	}
	if !selfRegistered(id) {
		return nil, errUnknownClient
	}
	record, err := registrations.Get(r.Context(), s.db, s.recordID(id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, errUnknownClient
	}
	record.Data.vouched, record.Data.expires = record.Source == "", record.Expires
	return &record.Data, err
}

// authenticateClient takes a secret from the header or the body, whichever the
// client registered for: many do not keep to their word.
func (s *Server) authenticateClient(r *http.Request, form url.Values) (*client, error) {
	id, secrets := form.Get("client_id"), [][]string{}
	if secret := form.Get("client_secret"); secret != "" {
		secrets = append(secrets, []string{secret})
	}
	if user, password, ok := r.BasicAuth(); ok {
		// RFC 6749 §2.3.1 has both form-encoded, which not all clients do.
		if decoded, err := url.QueryUnescape(user); err == nil && s.configured[user] == nil {
			user = decoded
		}
		if id = cmp.Or(id, user); id != user {
			return nil, fosite.ErrInvalidClient.WithHint("The Authorization header and the body name different clients.")
		}
		if decoded, _ := url.QueryUnescape(password); password != "" {
			secrets = append(secrets, []string{password, decoded})
		}
	}
	if id == "" {
		return nil, fosite.ErrInvalidClient.WithHint("The request has no client_id.")
	}
	c, err := s.findClient(r, id)
	if err != nil || c.SecretHash == "" {
		return c, err
	}
	proven := len(secrets) > 0
	for _, spellings := range secrets {
		proven = proven && (equal(hash(spellings[0]), c.SecretHash) || equal(hash(spellings[len(spellings)-1]), c.SecretHash))
	}
	if !proven {
		return nil, fosite.ErrInvalidClient.WithHint("The client secret is missing or wrong.")
	}
	return c, nil
}

// keepClient renews the registration of a client that a person relies on.
func (s *Server) keepClient(ctx context.Context, c *client) error {
	until := s.registrationExpiry()
	if !selfRegistered(c.ID) || c.vouched && until.Sub(c.expires) < s.cfg.ClientRegistrationTTL/100 {
		return nil
	}
	return registrations.Keep(ctx, s.db, s.recordID(c.ID), until)
}

func (s *Server) registrationExpiry() time.Time { return time.Now().Add(s.cfg.ClientRegistrationTTL) }
