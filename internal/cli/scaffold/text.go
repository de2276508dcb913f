package scaffold

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

var barePattern = regexp.MustCompile(`^[\w@./:=+-]+$`)

// token returns an upstream's name as a word of a rule, unless the rule would
// then mean anything but that one name.
func token(name string) (string, bool) {
	if name == "" || len(name) > 256 || strings.ContainsAny(name, ",*{}\"\\`") || strings.ContainsFunc(name, safetext.Hidden) ||
		strings.IndexFunc(name, isQuote) == 0 || strings.HasPrefix(strings.ToLower(name), "method:") ||
		slices.ContainsFunc([]string{"for", "when", "import"}, func(word string) bool { return strings.EqualFold(name, word) }) {
		return "", false
	}
	return Quote(name), true
}

func isQuote(r rune) bool { return unicode.Is(unicode.Quotation_Mark, r) }

// Quote returns an operator's own text as one word, with its placeholders at work.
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
		} else if safetext.Hidden(r) {
			return '?'
		}
		return r
	}, safetext.Summary(text, 70))
}
