package oauthsrv_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

type object = map[string]any

// web stands for the internet. It opens no socket.
type web struct {
	mu     sync.Mutex
	routes map[string]http.HandlerFunc
	hits   map[string]int
	down   bool
}

func newWeb() *web { return &web{routes: map[string]http.HandlerFunc{}, hits: map[string]int{}} }

func (w *web) use(c *oauthsrv.Config) { c.ProviderTransport, c.DocumentTransport = w, w }

func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	url, reply := r.URL.Scheme+"://"+r.URL.Host+r.URL.Path, httptest.NewRecorder()
	w.hits[url]++
	switch {
	case w.down:
		return nil, errors.New("connection refused")
	case w.routes[url] == nil:
		http.NotFound(reply, r)
	default:
		w.routes[url](reply, r)
	}
	return reply.Result(), nil
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(must(json.Marshal(body)))
}

func (w *web) serve(url string, status int, body any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.routes[url] = func(w http.ResponseWriter, _ *http.Request) { answer(w, status, body) }
}

// signer is a key of some other party.
type signer struct {
	id  string
	key *rsa.PrivateKey
}

var (
	firstKey  = signer{"first", must(rsa.GenerateKey(rand.Reader, 2048))}
	secondKey = signer{"second", must(rsa.GenerateKey(rand.Reader, 2048))}
)

// set lists the key after one that the server must skip.
func (s signer) set() object {
	return object{"keys": []any{object{"kty": "future"}, jose.JSONWebKey{Key: &s.key.PublicKey, KeyID: s.id, Use: "sig"}}}
}

// sign merges sets of claims, of which a nil value removes one.
func (s signer) sign(sets ...object) string {
	claims := jwt.MapClaims{"exp": time.Now().Add(30 * time.Minute).Unix(), "jti": rand.Text()}
	for _, set := range sets {
		for name, value := range set {
			claims[name] = value
			if value == nil {
				delete(claims, name)
			}
		}
	}
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, claims)
	token.Header["kid"] = s.id
	return must(token.SignedString(s.key))
}
