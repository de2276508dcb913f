package oauthsrv

import (
	"net/http"

	"github.com/caddy-reach/caddy-reach/policy"
)

// defaultChoice is the most that the consent page selects by itself. What
// cannot be undone takes a click of the person's own.
var defaultChoice = policy.CeilingWrite

// choiceCookie names the cookie that keeps a person's choice for one
// authorization request. The URL would not do, since the client writes that.
func (s *Server) choiceCookie(a *authorization) string {
	return s.cookieName("level_" + hash(a.query.Encode())[:8])
}

// rememberChoice keeps a posted level, for when the person must sign in again
// or comes back to the page.
func (s *Server) rememberChoice(w http.ResponseWriter, r *http.Request, a *authorization) {
	if level := storedLevel(r.PostForm.Get("level")); level != policy.CeilingNone {
		s.setCookie(w, s.choiceCookie(a), level.String(), day)
	}
}

// chosenLevel returns what the person last chose for this request, or the default.
func (s *Server) chosenLevel(r *http.Request, a *authorization) policy.Ceiling {
	name := r.PostForm.Get("level")
	cookie, err := r.Cookie(s.choiceCookie(a))
	if name == "" && err == nil {
		name = cookie.Value
	}
	if level := storedLevel(name); level != policy.CeilingNone {
		return level
	}
	return defaultChoice
}
