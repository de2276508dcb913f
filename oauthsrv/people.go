package oauthsrv

import (
	"cmp"

	"github.com/caddy-reach/caddy-reach/oauthsrv/internal/store"
	"github.com/caddy-reach/caddy-reach/policy"
)

const ownerID = "owner"

// personID is the key of a person's row: a person is a provider's issuer and subject.
func (s *Server) personID(provider, subject string) string {
	return s.recordID(provider + " " + subject)
}

func callerID(p store.Person) string {
	if p.Provider == "" {
		return ownerID
	}
	return p.ProviderName + ":" + p.Subject
}

// label names an account to the person who owns it.
func label(p store.Person) string {
	if p.Provider == "" {
		return "the owner"
	}
	return cmp.Or(p.Profile.Label, p.Email, p.Subject)
}

// admit returns the caller that a person is, if the current config lets them in.
func (s *Server) admit(p store.Person) (*policy.Caller, error) {
	if p.Provider == "" && s.cfg.OwnerPassphrase != "" {
		return &policy.Caller{ID: ownerID, Kind: policy.Owner}, nil
	}
	return nil, errNotAdmitted
}
