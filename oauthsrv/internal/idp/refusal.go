package idp

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/platform/fetch"
)

// A recheck fails in one of three ways. An error that is neither of these two
// says nothing of the person: the provider is down or busy, or refuses this server.
var (
	// ErrEnded means that the provider no longer stands behind a sign-in: the
	// account is gone or suspended, or its owner withdrew the permission.
	ErrEnded = errors.New("the provider has ended this sign-in")
	// ErrUnconfirmed means that the provider refused in a way that may mean
	// the same, or may be temporary.
	ErrUnconfirmed = errors.New("the provider would not confirm this sign-in")
)

func aboutPerson(err error) bool { return errors.Is(err, ErrEnded) || errors.Is(err, ErrUnconfirmed) }

// endings are the answers to a refresh after which only a new sign-in can help.
var endings = []string{
	"invalid_grant",     // RFC 6749 §5.2
	"invalid_request",   // Dex and Zitadel, for a token that is dead or a user who is not active
	"bad_refresh_token", // GitHub
	// Google, when an administrator has stepped in.
	"access_denied", "admin_policy_enforced",
	// Entra, when a policy wants the person back.
	"interaction_required", "login_required", "consent_required",
}

// notAboutPerson are the answers that are about the provider, or this server's registration there.
var notAboutPerson = []string{
	"invalid_client", "unauthorized_client", "deleted_client", "disabled_client", "incorrect_client_credentials",
	"server_error", "temporarily_unavailable",
}

// tokenError keeps a failed answer's body, which may hold anything, out of the log.
func tokenError(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	return fmt.Errorf("the provider's token endpoint answered HTTP %d: %.50s %.200s",
		refusal.Response.StatusCode, refusal.ErrorCode, refusal.ErrorDescription)
}

// refreshError says what a failed refresh means for the person.
func refreshError(err error) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	status, code := refusal.Response.StatusCode, refusal.ErrorCode
	ending := slices.Contains(endings, code)
	err = tokenError(err)
	switch {
	case code == "", slices.Contains(notAboutPerson, code), status == http.StatusTooManyRequests:
		return err
	case status == http.StatusUnauthorized && code != "invalid_grant":
		// This is about this server's own secret, though Auth0 calls that access_denied.
		return err
	case status >= http.StatusInternalServerError && !ending:
		return err
	case status < http.StatusInternalServerError && status != http.StatusUnauthorized && ending:
		return fmt.Errorf("%w: %w", ErrEnded, err)
	}
	// Dex answers 500 invalid_request when its connector no longer finds the
	// person, and also when its own database is down.
	return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
}

// userInfoError says what a failed question about a person, asked with their own token, means for them.
func userInfoError(err error) error {
	answer, ok := errors.AsType[*fetch.AnswerError](err)
	refusals := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}
	if ok && slices.Contains(refusals, answer.Status) {
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	return err
}

// gitHubError is userInfoError for GitHub, whose 403 is a suspended account or a rate limit.
func gitHubError(err error) error {
	answer, ok := errors.AsType[*fetch.AnswerError](err)
	if !ok {
		return err
	}
	says := func(text string) bool { return bytes.Contains(bytes.ToLower(answer.Body), []byte(text)) }
	suspended := answer.Status == http.StatusForbidden && says("account was suspended")
	limited := answer.Header.Get("X-Ratelimit-Remaining") == "0" || answer.Header.Get("Retry-After") != ""
	switch {
	case answer.Status == http.StatusUnauthorized, suspended:
		return fmt.Errorf("%w: %w", ErrEnded, err)
	case limited, says("rate limit"):
		return err
	}
	return userInfoError(err)
}
