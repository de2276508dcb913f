package placeholder

import (
	"regexp"
	"strings"
)

// braced matches text in braces that could be taken for a placeholder, or for a Caddyfile's shorthand.
var braced = regexp.MustCompile(builtinSyntax + `|\{[%?]?[A-Za-z_][\w.?-]*\}`)

// Format returns the setting that yields t, with its plain text escaped. ok is
// false if there is none: a backslash inside braces cannot be escaped.
func (t Template) Format() (setting string, ok bool) {
	// Pieces of text are joined first, since together they could spell a placeholder.
	var out, plain strings.Builder
	ok = true
	endText := func() {
		escaped, exact := escape(plain.String())
		out.WriteString(escaped)
		ok = ok && exact
		plain.Reset()
	}
	for _, piece := range t {
		if piece.Name == "" {
			plain.WriteString(piece.Text)
			continue
		}
		endText()
		out.WriteString("{" + piece.Name + "}")
	}
	endText()
	return out.String(), ok
}

// escape also reports whether the result reads back as text.
func escape(text string) (escaped string, exact bool) {
	escaped = braced.ReplaceAllStringFunc(text, func(match string) string {
		return `\` + strings.TrimSuffix(match, "}") + `\}`
	})
	readBack := inTemplate.ReplaceAllStringFunc(escaped, func(match string) string {
		if !strings.HasPrefix(match, `\`) {
			return "" // a placeholder
		}
		return unescaper.Replace(match)
	})
	return escaped, readBack == text
}
