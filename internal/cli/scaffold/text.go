package scaffold

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

var barePattern = regexp.MustCompile(`^[\w@./:=+-]+$`)

// token returns an upstream's name as a word of a rule, unless the rule would
// then mean anything but that one name.
func token(name string) (string, bool) {
	if name == "" || len(name) > 256 {
		return "", false
	}
	if strings.ContainsAny(name, ",*{}\"\\`") || strings.ContainsFunc(name, safetext.Hidden) {
		return "", false
	}
	if strings.IndexFunc(name, isQuote) == 0 || isRuleSyntax(name) {
		return "", false
	}
	return Quote(name), true
}

// isRuleSyntax reports whether a rule would read the name as a keyword or as a method.
func isRuleSyntax(name string) bool {
	for _, keyword := range []string{"for", "when", "import"} {
		if strings.EqualFold(name, keyword) {
			return true
		}
	}
	return strings.HasPrefix(strings.ToLower(name), "method:")
}

func isQuote(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) }

// Quote returns an operator's own text as one Caddyfile word. Placeholders in it still expand.
func Quote(text string) string {
	switch {
	case barePattern.MatchString(text):
		return text
	case strings.ContainsAny(text, `"\`) && !strings.Contains(text, "`"):
		return "`" + text + "`"
	}
	return `"` + strings.ReplaceAll(text, `"`, `\"`) + `"`
}

// remark returns an upstream's text for a comment. Even there, Caddy expands
// {$NAME}, and a backslash joins the next line.
func remark(text string) string {
	return strings.Map(func(r rune) rune {
		if i := strings.IndexRune("{}\\`\"<", r); i >= 0 {
			return rune("()/''("[i])
		}
		if safetext.Hidden(r) {
			return '?'
		}
		return r
	}, safetext.Summary(text, 70))
}
