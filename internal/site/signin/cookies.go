package signin

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// ownCookie matches the cookies of the sign-in pages.
var ownCookie = regexp.MustCompile(`^\s*(__Host-)?mcp_[\w-]{6}_`)

// DropCookies keeps a browser's sign-in from the upstream, even if a later
// handler passes on {header.Cookie}.
func DropCookies(h http.Header) {
	for i, line := range h["Cookie"] {
		others := slices.DeleteFunc(strings.Split(line, ";"), ownCookie.MatchString)
		h["Cookie"][i] = strings.TrimSpace(strings.Join(others, ";"))
	}
}
