package policy

import (
	"slices"
	"strings"
)

// Unmatched is a name or pattern in a rule that matches no tool.
type Unmatched struct {
	Rule string // such as "deny" or "group tickets"
	Name string // empty for a group that has no patterns
}

func (u Unmatched) String() string { return strings.TrimSpace(u.Rule + " " + u.Name) }

// Unmatched returns the names in rules that match none of the tools, which is usually a typing mistake.
func (p *Policy) Unmatched(tools []Tool) []Unmatched {
	var idle []Unmatched
	check := func(rule string, names patterns, spell func(string) string) {
		for _, n := range names {
			matches := func(t Tool) bool { return n.matches(spell(t.Name), false) }
			if !n.method && !slices.ContainsFunc(tools, matches) {
				idle = append(idle, Unmatched{rule, n.text})
			}
		}
	}
	asListed := func(name string) string { return name }
	for _, r := range p.levels {
		check(r.level.String(), r.names, asListed)
	}
	for _, r := range p.denies {
		check("deny", r.names, lowerASCII)
	}
	for _, g := range p.groups {
		check("group "+g.name, g.names, asListed)
		if g.names == nil && !slices.ContainsFunc(tools, g.holds) {
			idle = append(idle, Unmatched{Rule: "group " + g.name})
		}
	}
	return idle
}
