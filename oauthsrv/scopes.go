package oauthsrv

import (
	"strings"

	"github.com/caddy-reach/caddy-reach/policy"
)

const scopePrefix = "mcp:"

// scopes names a ceiling and all below it, since clients compare scopes as plain words.
func scopes(c policy.Ceiling) []string {
	var list []string
	for _, level := range c.Levels() {
		list = append(list, scopePrefix+level.String())
	}
	return list
}

func scopeText(c policy.Ceiling) string { return strings.Join(scopes(c), " ") }

// highestScope returns the highest level that the words name, or otherwise. It skips unknown scopes.
func highestScope(words []string, otherwise policy.Ceiling) policy.Ceiling {
	highest := policy.CeilingNone
	for _, word := range words {
		if name, ok := strings.CutPrefix(word, scopePrefix); ok {
			highest = highest.Max(storedLevel(name))
		}
	}
	if highest == policy.CeilingNone {
		return otherwise
	}
	return highest
}

// storedLevel reads a level's name. What it does not know permits nothing.
func storedLevel(name string) policy.Ceiling {
	ceiling, _ := policy.ParseCeiling(name)
	return ceiling
}
