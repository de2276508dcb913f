package signin

import (
	"errors"
	"net/http"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Bearer knows callers by the tokens and keys of the site's own authorization server.
type Bearer struct{ Server *oauthsrv.Server }

// Authenticate returns the caller of a request, or the refusal.
func (b Bearer) Authenticate(r *http.Request, path string) (*policy.Caller, *wire.Error) {
	scheme, token, _ := strings.Cut(wire.Header(r.Header, "Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, b.challenge(path, "Sign in, or send an API key, as `Authorization: Bearer …`.", nil)
	}

	caller, err := b.Server.Authenticate(r.Context(), strings.TrimSpace(token), path)
	if errors.Is(err, oauthsrv.ErrUnavailable) {
		// A 401 would make the client throw away a token that may be good.
		return nil, &wire.Error{
			Status:  http.StatusServiceUnavailable,
			Code:    wire.CodeInternal,
			Message: "The gate cannot check tokens at the moment. Keep yours, and try again shortly.",
			Header:  http.Header{"Retry-After": {"5"}},
		}
	}
	if err != nil {
		return nil, b.challenge(path, "The token is refused: "+err.Error()+".", err)
	}
	return caller, nil
}

func (b Bearer) challenge(path, message string, cause error) *wire.Error {
	return &wire.Error{
		Status:  http.StatusUnauthorized,
		Code:    wire.CodeRefused,
		Message: message,
		Header:  http.Header{"Www-Authenticate": {b.Server.Challenge(path, cause)}},
	}
}
