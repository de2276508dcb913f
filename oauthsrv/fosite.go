package oauthsrv

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/ory/fosite"
	"github.com/ory/fosite/handler/oauth2"
	"github.com/ory/fosite/handler/pkce"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
	"github.com/caddy-reach/caddy-reach/policy"
)

// exchange is what one request to fosite is about. The handlers look it up
// beforehand, so that fosite's many reads cost one query and its writes one transaction.
type exchange struct {
	client fosite.Client
	// token is the code or refresh token that was presented, or the code being made.
	token store.Token
}

type exchangeKey struct{}

// fositeRequest makes the request that fosite sees, with only the parameters
// in form: it acts on others, such as request_uri, that this server does not offer.
func fositeRequest(ctx context.Context, c *client, redirectURI string, token store.Token, form url.Values) *http.Request {
	x := &exchange{token: token, client: &fosite.DefaultClient{
		ID: c.ID, RedirectURIs: []string{redirectURI}, GrantTypes: grantTypes, ResponseTypes: []string{"code"}, Scopes: scopes(policy.CeilingDelete),
	}}
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{}, Header: http.Header{}, Form: form, PostForm: form}
	return r.WithContext(context.WithValue(ctx, exchangeKey{}, x))
}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

func newFosite(s *Server) fosite.OAuth2Provider {
	b := bridge{s}
	config := &fosite.Config{
		AccessTokenLifespan: accessTokenTTL, AuthorizeCodeLifespan: codeTTL, RefreshTokenLifespan: s.cfg.RefreshTokenTTL,
		EnforcePKCE: true, RefreshTokenScopes: []string{}, MinParameterEntropy: 1,
		// Left unset, these would be filled in later without a lock.
		ScopeStrategy: fosite.ExactScopeStrategy, AudienceMatchingStrategy: fosite.ExactAudienceMatchingStrategy,
		RedirectSecureChecker: func(_ context.Context, u *url.URL) bool { return CheckRedirectURI(u.String()) == nil },
		ClientAuthenticationStrategy: func(ctx context.Context, _ *http.Request, _ url.Values) (fosite.Client, error) {
			return exchangeOf(ctx).client, nil
		},
	}
	code := &oauth2.AuthorizeExplicitGrantHandler{
		AccessTokenStrategy: b, RefreshTokenStrategy: b, AuthorizeCodeStrategy: b, CoreStorage: b, TokenRevocationStorage: b, Config: config,
	}
	proof := &pkce.Handler{AuthorizeCodeStrategy: b, Storage: b, Config: config}
	refresh := &oauth2.RefreshTokenGrantHandler{AccessTokenStrategy: b, RefreshTokenStrategy: b, TokenRevocationStorage: b, Config: config}
	config.AuthorizeEndpointHandlers = fosite.AuthorizeEndpointHandlers{code, proof}
	// The proof comes first, so that somebody who has only seen a used code
	// cannot end its grant by replaying it (OAuth 2.1 §4.1.3).
	config.TokenEndpointHandlers = fosite.TokenEndpointHandlers{proof, code, refresh}
	return fosite.NewOAuth2Provider(b, config)
}

// bridge is fosite's storage and token strategy.
type bridge struct{ s *Server }

func (b bridge) GetClient(ctx context.Context, _ string) (fosite.Client, error) {
	return exchangeOf(ctx).client, nil
}

func (b bridge) GenerateAuthorizeCode(context.Context, fosite.Requester) (code, signature string, err error) {
	code = codePrefix + random()
	return code, hash(code), nil
}

func (b bridge) GenerateAccessToken(ctx context.Context, _ fosite.Requester) (token, signature string, err error) {
	token, err = b.s.signAccessToken(ctx, exchangeOf(ctx).token.Grant)
	return token, "", err
}

func (b bridge) GenerateRefreshToken(_ context.Context, r fosite.Requester) (token, signature string, err error) {
	token = b.s.newRefreshToken(r.GetID())
	return token, hash(token), nil
}

func (b bridge) CreateAuthorizeCodeSession(ctx context.Context, signature string, r fosite.Requester) error {
	code := exchangeOf(ctx).token
	code.Hash, code.Expires = signature, r.GetSession().GetExpiresAt(fosite.AuthorizeCode)
	return b.s.db.CreateGrant(ctx, code)
}

// presented rebuilds the request for which the presented token was issued.
func presented(ctx context.Context, signature string) (fosite.Requester, error) {
	token := exchangeOf(ctx).token
	if token.Hash != signature {
		return nil, fosite.ErrNotFound
	}
	return &fosite.Request{
		ID: token.Grant.ID, Client: &fosite.DefaultClient{ID: token.Grant.ClientID, GrantTypes: grantTypes}, Session: &fosite.DefaultSession{},
		GrantedScope: scopes(storedLevel(token.Grant.Level)),
		Form:         url.Values{"redirect_uri": {token.RedirectURI}, "code_challenge": {token.Challenge}, "code_challenge_method": {"S256"}},
	}, nil
}

func (b bridge) GetPKCERequestSession(ctx context.Context, signature string, _ fosite.Session) (fosite.Requester, error) {
	return presented(ctx, signature)
}

func (b bridge) GetRefreshTokenSession(ctx context.Context, signature string, _ fosite.Session) (fosite.Requester, error) {
	return presented(ctx, signature)
}

func (b bridge) GetAuthorizeCodeSession(ctx context.Context, signature string, _ fosite.Session) (fosite.Requester, error) {
	r, err := presented(ctx, signature)
	if err == nil && !exchangeOf(ctx).token.Used.IsZero() {
		err = fosite.ErrInvalidatedAuthorizeCode
	}
	return r, err
}

// CreateRefreshTokenSession is the last write of both grants. It uses up the
// old token and stores the new one, in one transaction.
func (b bridge) CreateRefreshTokenSession(ctx context.Context, signature, _ string, r fosite.Requester) error {
	e := store.Exchange{Old: exchangeOf(ctx).token, NewHash: signature, TokenExpires: r.GetSession().GetExpiresAt(fosite.RefreshToken)}
	e.GrantExpires = time.Now().Add(max(b.s.cfg.RefreshTokenTTL, accessTokenTTL))
	return b.s.db.Exchange(ctx, e)
}

// RevokeRefreshToken ends the whole grant, and so its access tokens too.
func (b bridge) RevokeRefreshToken(ctx context.Context, grantID string) error {
	_, err := b.s.RevokeGrants(ctx, GrantFilter{ID: grantID})
	return err
}

func (bridge) AuthorizeCodeSignature(_ context.Context, code string) string { return hash(code) }
func (bridge) RefreshTokenSignature(_ context.Context, token string) string { return hash(token) }
func (bridge) AccessTokenSignature(context.Context, string) string          { return "" }

// The store returns only tokens that have not expired, and the writes above
// cover these steps. Access tokens are not stored.

func (bridge) ValidateAuthorizeCode(context.Context, fosite.Requester, string) error    { return nil }
func (bridge) ValidateRefreshToken(context.Context, fosite.Requester, string) error     { return nil }
func (bridge) CreatePKCERequestSession(context.Context, string, fosite.Requester) error { return nil }
func (bridge) DeletePKCERequestSession(context.Context, string) error                   { return nil }
func (bridge) InvalidateAuthorizeCodeSession(context.Context, string) error             { return nil }
func (bridge) RotateRefreshToken(context.Context, string, string) error                 { return nil }
func (bridge) CreateAccessTokenSession(context.Context, string, fosite.Requester) error { return nil }
func (bridge) RevokeAccessToken(context.Context, string) error                          { return nil }

// Only handlers that are not installed call these.

func (bridge) ValidateAccessToken(context.Context, fosite.Requester, string) error {
	return errors.ErrUnsupported
}

func (bridge) GetAccessTokenSession(context.Context, string, fosite.Session) (fosite.Requester, error) {
	return nil, errors.ErrUnsupported
}
func (bridge) DeleteAccessTokenSession(context.Context, string) error  { return errors.ErrUnsupported }
func (bridge) DeleteRefreshTokenSession(context.Context, string) error { return errors.ErrUnsupported }
func (bridge) ClientAssertionJWTValid(context.Context, string) error   { return errors.ErrUnsupported }
func (bridge) SetClientAssertionJWT(context.Context, string, time.Time) error {
	return errors.ErrUnsupported
}
