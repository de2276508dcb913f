// Package placeholder reads the {placeholders} in an upstream's settings. What a
// placeholder yields is never read for placeholders again, so a secret may hold braces.
package placeholder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/text/redact"
)

// Template is text with placeholders, of which {env.*} and {file.*} are resolved already.
type Template []Piece

// Piece is plain text, or a placeholder.
type Piece struct {
	// Text is the text, or the value of {env.*} or {file.*}.
	Text string
	// Name is the placeholder's, or "" for plain text.
	Name string
}

const (
	builtinSyntax = `\{(?:env|file|system|time|http|mcp)\.[^{}]+\}`
	// customSyntax is a name that a handler such as map defines.
	customSyntax  = `\{[A-Za-z_][\w.-]*\}`
	escapedSyntax = `\\\{[^{}\\]*\\\}`
)

var (
	builtin     = regexp.MustCompile(builtinSyntax)
	onlyCustom  = regexp.MustCompile(`^` + customSyntax + `$`)
	anyName     = regexp.MustCompile(builtinSyntax + `|` + customSyntax)
	inSetting   = regexp.MustCompile(escapedSyntax + `|` + builtinSyntax)
	inTemplate  = regexp.MustCompile(escapedSyntax + `|` + builtinSyntax + `|` + customSyntax)
	errVarying  = errors.New("only {env.*} and {file.*} placeholders can be used here")
	unescaper   = strings.NewReplacer(`\{`, "{", `\}`, "}")
	secretsPath = regexp.MustCompile(`(?i)[/\\](secrets?|credentials)[/\\]`)
)

// In reports whether text has a placeholder of Caddy's own, such as {env.NAME}.
func In(text string) bool { return builtin.MatchString(text) }

// Names returns the names of all placeholders in text.
func Names(text string) []string {
	names := anyName.FindAllString(text, -1)
	for i, name := range names {
		names[i] = strings.Trim(name, "{}")
	}
	return names
}

// IsStatic reports whether a placeholder has one value for all requests.
func IsStatic(name string) bool {
	return strings.HasPrefix(name, "env.") || strings.HasPrefix(name, "file.")
}

// Parse reads text in which any placeholder may stand. \{name\} is the text {name}.
func Parse(text string) (Template, error) { return parse(text, inTemplate) }

func parse(text string, syntax *regexp.Regexp) (Template, error) {
	var t Template
	done := 0
	for _, at := range syntax.FindAllStringIndex(text, -1) {
		piece, err := parsePiece(text[at[0]:at[1]])
		if err != nil {
			return nil, err
		}
		t = append(t, Piece{Text: text[done:at[0]]}, piece)
		done = at[1]
	}
	return append(t, Piece{Text: text[done:]}), nil
}

func parsePiece(text string) (Piece, error) {
	if strings.HasPrefix(text, `\`) {
		return Piece{Text: unescaper.Replace(text)}, nil
	}
	piece := Piece{Name: strings.Trim(text, "{}")}
	if !IsStatic(piece.Name) {
		return piece, nil
	}
	piece.Text = staticValue(piece.Name)
	if piece.Text == "" {
		return piece, fmt.Errorf("%s is empty or cannot be read", text)
	}
	return piece, nil
}

func staticValue(name string) string {
	var value string
	if path, isFile := strings.CutPrefix(name, "file."); isFile {
		data, _ := os.ReadFile(path) // the caller reports an empty value
		value = string(data)
	} else {
		value = os.Getenv(strings.TrimPrefix(name, "env."))
	}
	return strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
}

// Setting is a value that cannot depend on a request.
type Setting struct {
	Value string
	// Secrets are the credentials that its placeholders gave, by their own names.
	Secrets []string
}

// ParseSetting resolves a value that cannot depend on a request. Braces inside
// it stay text, since commands have their own uses for them.
func ParseSetting(text string) (Setting, error) {
	if onlyCustom.MatchString(text) && !In(text) {
		return Setting{}, fmt.Errorf(`%w; for the text %s itself, write \{%s\}`,
			errVarying, text, strings.Trim(text, "{}"))
	}
	return parseSetting(text, inSetting)
}

// ParseURL is [ParseSetting] for a URL, in which braces can only mean a placeholder.
func ParseURL(text string) (Setting, error) {
	setting, err := parseSetting(text, inTemplate)
	setting.Secrets = append(setting.Secrets, redact.Embedded(setting.Value)...)
	return setting, err
}

func parseSetting(text string, syntax *regexp.Regexp) (Setting, error) {
	t, err := parse(text, syntax)
	if err != nil {
		return Setting{}, err
	}
	if len(t.Varying()) > 0 {
		return Setting{}, errVarying
	}
	return Setting{Value: t.Expand(nil), Secrets: t.Secrets()}, nil
}

// Resolve is [ParseSetting] for the value alone.
func Resolve(text string) (string, error) {
	setting, err := ParseSetting(text)
	return setting.Value, err
}

// Resolver resolves several settings, and keeps their secrets and their errors.
type Resolver struct {
	Secrets []string
	Err     error
}

// Resolve returns the value of a setting. what names it in an error.
func (r *Resolver) Resolve(what, text string) string {
	setting, err := ParseSetting(text)
	if err != nil {
		r.Err = errors.Join(r.Err, fmt.Errorf("%s: %w", what, err))
	}
	r.Secrets = append(r.Secrets, setting.Secrets...)
	return setting.Value
}

// Varying returns the names of the placeholders that depend on the request.
func (t Template) Varying() []string {
	var names []string
	for _, piece := range t {
		if piece.varies() {
			names = append(names, piece.Name)
		}
	}
	return names
}

func (p Piece) varies() bool { return p.Name != "" && !IsStatic(p.Name) }

// Expand returns the text, with value's answer for each placeholder that varies.
func (t Template) Expand(value func(name string) string) string {
	var b strings.Builder
	for _, piece := range t {
		if piece.varies() {
			b.WriteString(value(piece.Name))
		} else {
			b.WriteString(piece.Text)
		}
	}
	return b.String()
}

// Secrets returns the values of {env.*} and {file.*} whose names say that they are credentials.
func (t Template) Secrets() []string {
	var found []string
	for _, piece := range t {
		switch {
		case !IsStatic(piece.Name):
		case secretsPath.MatchString(piece.Name):
			found = append(found, redact.Parts(piece.Text)...)
		default:
			_, name, _ := strings.Cut(piece.Name, ".")
			found = append(found, redact.Find(filepath.Base(name), piece.Text)...)
		}
	}
	return found
}
