package oauthsrv

import (
	"context"
	"errors"
	"time"

	"github.com/ory/fosite"

	"github.com/caddy-reach/caddy-reach/oauthsrv/internal/idp"
	"github.com/caddy-reach/caddy-reach/oauthsrv/internal/store"
)

const (
	// recheckAfter is how old a provider's word may be before tokens are issued on it.
	recheckAfter = 10 * time.Minute
	// recheckInterval spaces out the questions about one person, across replicas.
	recheckInterval = time.Minute
	recheckTimeout  = 8 * time.Second
)

// unconfirmedLimit is how long a provider's word stands if it cannot be asked again.
func unconfirmedLimit(p store.Person) time.Duration {
	if len(p.Profile.Teams) > 0 {
		return day
	}
	return 7 * day
}

// recheck returns a person as their provider knows them now, as far as it can be asked.
func (s *Server) recheck(ctx context.Context, p store.Person) (store.Person, error) {
	at, age := s.provider(p.Provider), time.Since(p.Confirmed)
	switch {
	case at == nil || age < recheckAfter || !p.HasCredential && age < unconfirmedLimit(p):
		return p, nil
	case !p.HasCredential:
		return p, fosite.ErrInvalidGrant.WithHintf("The sign-in with %s is too old. Sign in again.", at.Title)
	}
	credential, err := s.db.ClaimCredential(ctx, p.ID, recheckInterval)
	if err == nil {
		// The provider may replace the credential, so a client that leaves must not cut this short.
		err = s.ask(context.WithoutCancel(ctx), at, p, credential)
	} else if errors.Is(err, store.ErrNotFound) {
		err = s.awaitRecheck(ctx, p)
	}
	if err == nil {
		p, err = s.db.Person(ctx, p.ID)
	}
	if err == nil && time.Since(p.Confirmed) >= unconfirmedLimit(p) {
		err = fosite.ErrTemporarilyUnavailable.WithHintf("%s cannot be reached to confirm this account.", at.Title)
	}
	return p, err
}

// ask stores what the provider says. If it says nothing, its last word stands.
func (s *Server) ask(ctx context.Context, at *provider, p store.Person, credential []byte) error {
	asking, cancel := context.WithTimeout(ctx, recheckTimeout)
	defer cancel()
	id, renewed, err := at.Recheck(asking, credential)
	if err == nil && id.Subject != p.Subject {
		err = errors.New("the provider answered about another subject")
	}
	switch {
	case err == nil:
		return s.savePerson(ctx, s.personAt(at, id), renewed)
	case errors.Is(err, idp.ErrEnded):
		s.log.Warn("revoked all grants of a person whom the provider no longer vouches for", "who", callerID(p), "email", p.Email, "error", err)
		return s.cfg.Store.applied(ctx, s.db.DeletePerson(ctx, p.ID))
	}
	s.log.Error("cannot confirm a person with the provider", "who", callerID(p), "trusted_until", p.Confirmed.Add(unconfirmedLimit(p)), "error", err)
	if len(renewed) > 0 {
		return s.db.SaveCredential(ctx, p.ID, renewed)
	}
	return nil
}

// awaitRecheck waits for the request that is asking the provider, if the last word is too old to go on.
func (s *Server) awaitRecheck(ctx context.Context, p store.Person) (err error) {
	for start := time.Now(); err == nil && time.Since(p.Confirmed) >= unconfirmedLimit(p) && time.Since(start) < recheckTimeout/2; {
		time.Sleep(100 * time.Millisecond)
		p, err = s.db.Person(ctx, p.ID)
	}
	return err
}
