package oauthsrv

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"strings"
)

// Prefixes let secret scanners and people tell credentials apart.
const (
	codePrefix    = "mcpac_"
	refreshPrefix = "mcprt_"
	keyPrefix     = "mcpkey_"
	secretPrefix  = "mcpcs_"
)

// random returns 32 random bytes as text.
func random() string {
	b := make([]byte, 32)
	_, _ = rand.Read(b) // never fails
	return base64.RawURLEncoding.EncodeToString(b)
}

// newID returns a name that is unique but need not be secret.
func newID() string { return strings.ToLower(rand.Text()[:20]) }

// hash needs no salt or stretching, since what it stores is random.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func mac(key []byte, message string) string {
	m := hmac.New(sha256.New, key)
	m.Write([]byte(message))
	return base64.RawURLEncoding.EncodeToString(m.Sum(nil)[:18])
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// newRefreshToken names the grant under a MAC. A used token is thus recognised
// however long ago its row was deleted, and a made-up one never is.
func (s *Server) newRefreshToken(grantID string) string {
	body := refreshPrefix + grantID + "." + rand.Text()
	return body + "." + mac(s.refreshKey, body)
}

// refreshGrant returns the grant of a refresh token that was issued here, live or not.
func (s *Server) refreshGrant(token string) (grantID string, ok bool) {
	parts := strings.SplitN(token, ".", 3)
	if len(parts) != 3 || !equal(parts[2], mac(s.refreshKey, parts[0]+"."+parts[1])) {
		return "", false
	}
	return strings.CutPrefix(parts[0], refreshPrefix)
}
