package policy

import (
	"fmt"
	"slices"
)

// aliases returns the other names by which a rule may restrict a tool: the one
// under which it is listed, and those that it would have without its rename or
// its prefix. So adding either of those lifts no rule.
func (p *Policy) aliases(tool string) []string {
	var aliases []string
	plain, _ := plainName(tool)
	for _, prefix := range []string{p.server, p.prefix} {
		if prefix == "" {
			continue
		}
		for _, name := range []string{tool, plain} {
			aliases = append(aliases, prefix+"_"+name, PrefixedName(prefix, name))
		}
	}
	if renamed, ok := p.rename[tool]; ok {
		aliases = append(aliases, renamed)
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

// restrictAs applies the rules that name an alias of a tool, as far as they make
// it stricter. Each step only adds to what the class already demands.
func (p *Policy) restrictAs(c *Class, alias string) {
	for _, r := range p.denies {
		if r.covers(alias, false) && !slices.Contains(c.denies, r) {
			c.denies = append(c.denies, r)
		}
	}
	// The tool stays under the ceiling that it had too, and the lowest counts.
	for _, g := range p.groups {
		_, named := g.names.match(alias, false)
		if named && !slices.Contains(c.groups, g) {
			c.groups = append(c.groups, g)
		}
	}

	// A pattern that matches the tool's own name has had its say, and an exact name may have overruled it.
	match := func(names patterns) (pattern, bool) { return names.without(c.Name).match(alias, false) }
	byName, byPattern, patternText := p.highestLevels(match)
	if byName != 0 && byPattern != Activate {
		c.raise(byName, alias)
	} else {
		c.raise(byPattern, patternText)
	}
	for _, r := range p.levels {
		if _, ok := match(r.names); ok && r.when != nil {
			c.addRaisingCase(Case{Level: r.level, when: r.when, onlyRaises: true})
		}
	}
}

// raise puts every call of the tool at a rule's level or above.
func (c *Class) raise(level Level, rule string) {
	if level > c.Level {
		c.setLevel(level, ByPattern, rule)
	}
	if c.Level == Activate {
		c.Cases = nil
	}
	for i := range c.Cases {
		c.Cases[i].Level = max(c.Cases[i].Level, level)
	}
}

// addRaisingCase adds a case after those that may lower, if some call could be below it.
func (c *Class) addRaisingCase(k Case) {
	isBelow := func(other Case) bool { return other.Level < k.Level }
	couldRaise := c.Level < k.Level || slices.ContainsFunc(c.Cases, isBelow)
	if couldRaise && !slices.Contains(c.Cases, k) {
		c.Cases = append(c.Cases, k)
	}
}

// InConflict returns the class of a tool that is withheld because another wants its listed name.
func (c *Class) InConflict(listed, other string) *Class {
	withheld := *c
	withheld.conflict = fmt.Sprintf("It and %.200q would both be listed as %.200q. "+
		"The operator of this server can give one of them another name with `rename`.", other, listed)
	return &withheld
}
