package idp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/caddy-reach/caddy-reach/internal/platform/fetch"
)

// Algorithms are those accepted from others. None of them uses a shared secret.
var Algorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// ErrUnreachable means that a token could not be judged, since its keys could not be fetched.
var ErrUnreachable = errors.New("the signing keys cannot be fetched")

// KeySet is a JWK set. Keys that cannot verify a signature are left out (RFC 7517 §5).
type KeySet struct {
	Keys []jose.JSONWebKey `json:"keys"`
}

// UnmarshalJSON reads a JWK set.
func (s *KeySet) UnmarshalJSON(text []byte) error {
	var raw struct{ Keys []json.RawMessage }
	err := json.Unmarshal(text, &raw)
	for _, entry := range raw.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(entry) == nil && key.IsPublic() && key.Use != "enc" {
			s.Keys = append(s.Keys, key)
		}
	}
	return err
}

// For returns the keys that may have signed a token.
func (s KeySet) For(token *jwt.Token) (set jwt.VerificationKeySet) {
	id, _ := token.Header["kid"].(string)
	for _, key := range s.Keys {
		if id == "" || key.KeyID == id {
			set.Keys = append(set.Keys, key.Key)
		}
	}
	return set
}

// RemoteKeys is a key set that its owner rotates.
type RemoteKeys struct{ cached fetch.Cached[KeySet] }

// NewRemoteKeys returns the keys at the URL that locate gives.
func NewRemoteKeys(client *http.Client, limit int64, locate func(context.Context) (string, error)) *RemoteKeys {
	return &RemoteKeys{fetch.Cached[KeySet]{Load: func(ctx context.Context) (KeySet, error) {
		url, err := locate(ctx)
		if err != nil {
			return KeySet{}, err
		}
		set, _, err := fetch.JSON[KeySet](ctx, client, fetch.Request{URL: url, Limit: limit})
		if err == nil && len(set.Keys) == 0 {
			err = fmt.Errorf("%s lists no signing key", url)
		}
		return set, err
	}}}
}

// For returns the keys that may have signed a token, looking again if it names a new one.
func (r *RemoteKeys) For(ctx context.Context, token *jwt.Token) (jwt.VerificationKeySet, error) {
	set, err := r.cached.Get(ctx, func(s KeySet) bool { return len(s.For(token).Keys) > 0 })
	if err != nil {
		return jwt.VerificationKeySet{}, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return set.For(token), nil
}
