package policy

import (
	"slices"
	"strings"
)

// methodPrefix marks a name in a rule as that of a protocol method.
const methodPrefix = "method:"

// pattern is a name in a rule: exact, or with * standing for any text.
type pattern struct {
	text   string   // as written
	method bool     // it names methods, and so never a tool
	parts  []string // the text between the wildcards
}

func newPattern(text string) pattern {
	name, method := strings.CutPrefix(text, methodPrefix)
	return pattern{text: text, method: method, parts: strings.Split(name, "*")}
}

func (p pattern) exact() bool { return len(p.parts) == 1 }

func (p pattern) matches(name string, method bool) bool {
	if p.method != method {
		return false
	}
	if p.exact() {
		return name == p.parts[0]
	}
	last := len(p.parts) - 1
	name, ok := strings.CutPrefix(name, p.parts[0])
	for _, part := range p.parts[1:last] {
		if !ok {
			return false
		}
		_, name, ok = strings.Cut(name, part)
	}
	return ok && strings.HasSuffix(name, p.parts[last])
}

// patterns is the names of one rule.
type patterns []pattern

// match returns the pattern that matches name, an exact one if there is one.
func (ps patterns) match(name string, method bool) (best pattern, found bool) {
	for _, p := range ps {
		if !p.matches(name, method) {
			continue
		}
		if p.exact() {
			return p, true
		}
		if !found {
			best = p
			found = true
		}
	}
	return best, found
}

// without returns the patterns that do not match a tool's name.
func (ps patterns) without(tool string) patterns {
	matches := func(p pattern) bool { return p.matches(tool, false) }
	if !slices.ContainsFunc(ps, matches) {
		return ps
	}
	return slices.DeleteFunc(slices.Clone(ps), matches)
}
