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

var secretName = regexp.MustCompile(`(?i)^key$|auth(?:$|[^o]|oriz)|token|secret|passw|cookie|session|signature|credential|(?:api|access|subscription|private|license|app|application|master|functions).?key`)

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
			all = append(all, assigned(value, ";")...)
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
			all = append(append(all, spellings(token)...), assigned(token, ",")...)
		}
	}
	return all
}

// assigned returns the spellings of each value in a list of name=value.
func assigned(list, separator string) (all []string) {
	for item := range strings.SplitSeq(list, separator) {
		_, value, _ := strings.Cut(item, "=")
		all = append(all, spellings(strings.Trim(value, `" `))...)
	}
	return all
}

type secrets []string

// hide finds all secrets before it replaces any. A caller chooses some of them, and
// one that overlaps the operator's must not leave the rest of that in view.
func (s secrets) hide(data []byte) []byte {
	var found [][2]int
	for _, secret := range s {
		for text, end := []byte(secret), 0; ; {
			i := bytes.Index(data[end:], text)
			if i < 0 {
				break
			}
			end += i + len(text)
			found = append(found, [2]int{end - len(text), end})
		}
	}
	if found == nil {
		return data
	}
	slices.SortFunc(found, func(a, b [2]int) int { return a[0] - b[0] })
	out, done := make([]byte, 0, len(data)), 0
	for _, span := range found {
		if span[0] >= done {
			out = append(append(out, data[done:span[0]]...), "[redacted]"...)
		}
		done = max(done, span[1])
	}
	return append(out, data[done:]...)
}

func (s secrets) hideText(text string) string { return string(s.hide([]byte(text))) }
