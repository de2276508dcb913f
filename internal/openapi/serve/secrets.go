package serve

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/rawjson"
)

// minSecret is the length below which hiding a value would garble ordinary text.
const minSecret = 6

var secretName = regexp.MustCompile(`(?i)auth(?:$|[^o]|oriz)|token|secret|passw|cookie|session|signature|credential|(?:api|access|subscription|private|license|app|application|master|functions).?key`)

func looksSecret(name string) bool { return secretName.MatchString(name) }

// spellings returns the forms in which an API might echo a secret.
func spellings(secret string) []string {
	if len(secret) < minSecret {
		return nil
	}
	quoted := rawjson.Quote(secret)
	return slices.Compact([]string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)})
}

// secretsOf returns the credentials that a request carries.
func (c *catalog) secretsOf(h http.Header) secrets {
	all := slices.Clip(c.secrets)
	for _, name := range c.secretHeaders {
		value := h.Get(name)
		switch scheme, token, found := strings.Cut(value, " "); {
		case name == "Cookie":
			for cookie := range strings.SplitSeq(value, ";") {
				_, token, _ = strings.Cut(cookie, "=")
				all = append(all, spellings(token)...)
			}
		case !found || len(token) < minSecret:
			all = append(all, spellings(value)...)
		case strings.EqualFold(scheme, "Basic"):
			plain, _ := base64.StdEncoding.DecodeString(token)
			user, password, _ := strings.Cut(string(plain), ":")
			if len(password) < minSecret {
				password = user // an API key, with no password or a token one
			}
			all = append(append(all, spellings(token)...), spellings(password)...)
		default:
			all = append(all, spellings(token)...)
		}
	}
	return all
}

type secrets []string

func (s secrets) hide(data []byte) []byte {
	for _, secret := range s {
		if bytes.Contains(data, []byte(secret)) {
			data = bytes.ReplaceAll(data, []byte(secret), []byte("[redacted]"))
		}
	}
	return data
}

func (s secrets) hideText(text string) string { return string(s.hide([]byte(text))) }
