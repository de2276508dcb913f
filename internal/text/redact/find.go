package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Find returns the credentials in a setting: its value if its name says so, and
// whatever [Embedded] finds in it.
func Find(name, value string) []string {
	// In CLICKHOUSE_PASSWORD=clickhouse, the name gives the value away.
	if IsCredentialName(name) && !slices.Contains(wordsOf(name), value) {
		return Parts(value)
	}
	return Embedded(value)
}

// FindInArguments is [Find] for a command line, where a flag names the argument after it.
func FindInArguments(args []string) []string {
	var found []string
	flag := ""
	for _, arg := range args {
		isFlag := strings.HasPrefix(arg, "-")
		if isFlag {
			flag = ""
		}
		found = append(found, Find(flag, arg)...)
		flag = ""
		if isFlag && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	return found
}

var (
	// schemePattern matches a value such as "Bearer abc".
	schemePattern = regexp.MustCompile(`^(?i:(basic|bearer|token|apikey|api-key|key|bot|oauth|ssws|digest))\s+(\S.*)$`)
	// pairsPattern matches a list of cookies or of authentication parameters.
	pairsPattern = regexp.MustCompile(`^[\w.-]+=[^=]`)
)

// Parts returns what must be removed of a value that is known to be a credential.
func Parts(value string) []string {
	value = strings.TrimSpace(value)
	found := Embedded(value)
	isJSONObject := strings.HasPrefix(value, "{") && json.Valid([]byte(value))
	if isPath(value) || isJSONObject {
		return found // it only leads to the credential, or holds it among other things
	}
	if match := schemePattern.FindStringSubmatch(value); match != nil {
		value = match[2]
		if strings.EqualFold(match[1], "basic") {
			found = append(found, basicPassword(value))
		}
	}
	found = append(found, value)
	if pairsPattern.MatchString(value) {
		for _, pair := range strings.FieldsFunc(value, func(r rune) bool { return r == ';' || r == ',' }) {
			_, assigned, _ := strings.Cut(pair, "=")
			found = append(found, strings.Trim(assigned, `" `))
		}
	}
	return slices.DeleteFunc(found, isStock)
}

// isPath reports whether a value names a file or folder. A base64 key can start with a slash too.
func isPath(value string) bool {
	if strings.HasPrefix(value, "./") || strings.HasPrefix(value, "~/") {
		return true
	}
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}

func basicPassword(token string) string {
	decoded, _ := base64.StdEncoding.DecodeString(token)
	user, password, _ := strings.Cut(string(decoded), ":")
	if len(password) < MinLength {
		return user // an API key, with no password or a dummy one
	}
	return password
}

var (
	// userInfoPattern matches up to the last @, since people leave that unescaped in a password.
	userInfoPattern = regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`)
	namePattern     = regexp.MustCompile(`([\w.-]+)"?\s*[=:]\s*`)
	valuePattern    = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?i:basic |bearer |token )?[^\s"'&;,]+)`)
)

// Embedded returns the credentials inside a value: the password of a URL, and
// each member, parameter or flag whose own name says so.
func Embedded(value string) []string {
	var found []string
	for _, match := range userInfoPattern.FindAllStringSubmatch(value, -1) {
		found = append(found, urlPassword(value, match[1])...)
	}
	// In "token:x@host", the user's name is not that of a parameter.
	value = userInfoPattern.ReplaceAllString(value, "://")
	for _, at := range namePattern.FindAllStringSubmatchIndex(value, -1) {
		name, rest := value[at[2]:at[3]], value[at[1]:]
		isHost := strings.HasSuffix(value[:at[0]], "//")
		if isHost || !IsCredentialName(name) {
			continue
		}
		assigned := unquote(valuePattern.FindString(rest))
		found = append(found, Parts(assigned)...)
		if decoded, err := url.QueryUnescape(assigned); err == nil && decoded != assigned {
			found = append(found, decoded)
		}
	}
	return found
}

func urlPassword(whole, password string) []string {
	// In postgres://postgres:postgres@db, the word itself is no secret, and is in many a result.
	if len(password) < MinLength || isStock(password) || strings.Count(whole, password) > 1 {
		return []string{":" + password + "@"}
	}
	decoded, _ := url.PathUnescape(password)
	return []string{password, decoded}
}

func unquote(value string) string {
	var text string
	if json.Unmarshal([]byte(value), &text) == nil {
		return text
	}
	return strings.Trim(value, `"'`)
}
