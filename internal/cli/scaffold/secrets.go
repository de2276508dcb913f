package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/cli/serverlist"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/internal/text/redact"
)

// Variables replaces the secrets of a draft by environment variables. Its zero value is ready.
type Variables struct {
	// Needed are the variables to set, in the order of their first use.
	Needed []string
	values map[string]string
}

// Upstream has the settings of an upstream that may hold a secret.
type Upstream struct {
	// Server is the name of its server, or "".
	Server string
	// Words are the command and its arguments, or the URLs.
	Words []string
	// Settings are its headers or variables.
	Settings map[string]string
	// Private names the settings that are secret whatever they are called.
	Private []string
}

// secret is a value, and the name that its variable should have.
type secret struct{ value, name string }

// Hide returns the upstream with {env.NAME} in the place of each secret.
func (v *Variables) Hide(u Upstream) Upstream {
	names := slices.Sorted(maps.Keys(u.Settings))
	inSettings := map[string][]secret{}
	inWords := make([][]secret, len(u.Words))
	var all []secret
	for _, name := range names {
		inSettings[name] = u.secretsOfSetting(name)
		all = append(all, inSettings[name]...)
	}
	for i := range u.Words {
		inWords[i] = u.secretsOfWord(i)
		all = append(all, inWords[i]...)
	}
	// A secret is also hidden where nothing marks it, unless it is short enough to be there by chance.
	all = slices.DeleteFunc(all, func(s secret) bool { return len(s.value) < 2*redact.MinLength })

	hidden := Upstream{Server: u.Server, Settings: map[string]string{}}
	for _, name := range names {
		hidden.Settings[name] = v.replace(u.Settings[name], inSettings[name], all)
	}
	for i, word := range u.Words {
		hidden.Words = append(hidden.Words, v.replace(word, inWords[i], all))
	}
	return hidden
}

func (u Upstream) secretsOfSetting(name string) []secret {
	value := u.Settings[name]
	if slices.Contains(u.Private, name) && value != "" {
		return []secret{{value, name}}
	}
	found := u.secretsIn(value, name, redact.Find(name, value))
	for i, s := range found {
		if s.value == value && variableName.MatchString(name) {
			found[i].name = name // the name that the user knows it by
		}
	}
	return found
}

func (u Upstream) secretsOfWord(i int) []secret {
	word := u.Words[i]
	flag := ""
	if i > 0 && strings.HasPrefix(u.Words[i-1], "-") && !strings.Contains(u.Words[i-1], "=") {
		flag = u.Words[i-1]
	}
	return u.secretsIn(word, flag, redact.FindInArguments([]string{flag, word}))
}

var (
	variableName = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)
	// programsVariable matches a ${NAME} that the server's program expands.
	programsVariable = regexp.MustCompile(`^(\w+ )?\$\\?\{`)
	// keyPattern matches what may be a random key. Only its look tells, in a URL's path or a bare argument.
	keyPattern = regexp.MustCompile(`[\w-]*[A-Za-z0-9]{20,}[\w-]*=*`)
	// dsnPattern matches the password in MySQL's user:password@tcp(host).
	dsnPattern = regexp.MustCompile(`\w:([^\s/]+)@(?:tcp|unix)\(`)
)

// secretsIn names the secrets that were found in text, and adds those that have no telling name.
func (u Upstream) secretsIn(text, label string, found []string) (secrets []secret) {
	if match := dsnPattern.FindStringSubmatch(text); match != nil {
		found = append(found, match[1])
	}
	for _, key := range keyPattern.FindAllString(text, -1) {
		isMixed := strings.ContainsAny(key, "0123456789") && key != strings.ToLower(key) && key != strings.ToUpper(key)
		if isMixed && (key == text || strings.Contains(text, "://")) {
			found = append(found, key)
		}
	}

	for _, value := range found {
		_, err := strconv.ParseBool(value)
		isSwitch := err == nil
		if value == "" || isSwitch || placeholder.In(value) || programsVariable.MatchString(value) {
			continue
		}
		kind := "secret"
		switch {
		case strings.Contains(text, ":"+value+"@"), isShortPassword(value):
			kind = "password"
		case strings.EqualFold(label, "Authorization"):
			kind = "token"
		case redact.IsCredentialName(label):
			kind = label
		}
		secrets = append(secrets, secret{value, serverlist.VariableName(cmp.Or(u.Server, "upstream"), kind)})
	}
	return secrets
}

// isShortPassword reports whether redact gave a URL's password with the marks around it.
func isShortPassword(value string) bool {
	return len(value) > 2 && strings.HasPrefix(value, ":") && strings.HasSuffix(value, "@")
}

// replace hides in text its own secrets, and others if they are there.
func (v *Variables) replace(text string, own, others []secret) string {
	secrets := slices.Concat(own, others)
	slices.SortStableFunc(secrets, func(a, b secret) int { return cmp.Compare(len(b.value), len(a.value)) })

	// A secret that is spelled with escapes cannot be cut out, so the whole text becomes the variable.
	rest := text
	for _, s := range secrets {
		rest = strings.ReplaceAll(rest, s.value, "\x00")
	}
	for _, s := range own {
		if redact.New(s.value).Text(rest) != rest {
			return v.Reference(s.name, text)
		}
	}
	return v.cut(text, secrets)
}

// cut replaces the first of the secrets that text has, and goes on with the text around it.
func (v *Variables) cut(text string, secrets []secret) string {
	for i, s := range secrets {
		start := lastIndexInText(text, s.value)
		if start < 0 {
			continue
		}
		end := start + len(s.value)
		if isShortPassword(s.value) {
			start++
			end--
		}
		left := secrets[i:]
		if len(s.value) < redact.MinLength {
			left = secrets[i+1:] // an earlier match is part of a name
		}
		before := v.cut(text[:start], left)
		return before + v.Reference(s.name, text[start:end]) + v.cut(text[end:], left)
	}
	return text
}

// lastIndexInText is [strings.LastIndex], but does not look inside placeholders.
func lastIndexInText(text, value string) int {
	for _, name := range placeholder.Names(text) {
		if whole := "{" + name + "}"; placeholder.In(whole) && !strings.Contains(value, whole) {
			text = strings.ReplaceAll(text, whole, strings.Repeat("\x00", len(whole)))
		}
	}
	return strings.LastIndex(text, value)
}

// Reference returns the placeholder that stands for value. Its variable is called
// name, with a number if the draft or the environment has another value by that name.
func (v *Variables) Reference(name, value string) string {
	if name == "" || name[0] <= '9' {
		name = "MCP_" + name
	}
	free := name
	for n := 2; v.isTaken(free, value); n++ {
		free = fmt.Sprint(name, "_", n)
	}
	if _, known := v.values[free]; !known {
		if v.values == nil {
			v.values = map[string]string{}
		}
		v.values[free] = value
		v.Needed = append(v.Needed, free)
	}
	return "{env." + free + "}"
}

func (v *Variables) isTaken(name, value string) bool {
	held := cmp.Or(v.values[name], os.Getenv(name))
	return held != "" && held != value
}
