package policy

import "slices"

// Basis says where a level came from.
type Basis uint8

// The bases of a level.
const (
	ByDefault Basis = iota // nothing says what the tool does, so it counts as delete
	ByTool                 // the tool states it, or the specification does for a method
	ByPattern              // an operator's pattern
	ByName                 // an operator's rule with the exact name
)

// Class is all that a policy says of one tool, whoever calls it. Making one
// looks at every rule; deciding with it does not, so keep it while the tool's
// definition holds.
type Class struct {
	Name  string
	Level Level
	Basis Basis
	// Rule is the name or pattern that gave the level, if one did.
	Rule string

	// Cases are the levels that its calls have by their arguments.
	Cases []Case

	method bool
	groups []*group
	denies []*denyRule
	pins   Pins
	digest string
	// conflict says which other tools want its listed name, if any do.
	conflict string
}

// Classify gives a tool its level and groups.
func (p *Policy) Classify(t Tool) *Class {
	c := p.classifyByOwnName(t)
	for _, alias := range p.aliases(t.Name) {
		p.restrictAs(c, alias)
	}
	return c
}

// ClassifyListed is [Policy.Classify] for a tool of which only the listed name is known.
func (p *Policy) ClassifyListed(name string) *Class {
	if own, renamed := p.renamedFrom[name]; renamed {
		return p.Classify(Tool{Name: own})
	}
	return p.classifyByOwnName(Tool{Name: name})
}

func (p *Policy) classifyByOwnName(t Tool) *Class {
	c := p.classify(t)
	name, hashed := plainName(t.Name)
	if hashed {
		t.Name = name
		c.keepRestrictions(p.classify(t))
	}
	return c
}

func (p *Policy) classify(t Tool) *Class {
	c := &Class{Name: t.Name, pins: p.pins, digest: t.Digest}
	least, level := t.stated()
	if p.ignoreStated && level != Activate {
		least = 0
		level = 0
	}
	p.label(c, least, level)
	if level == Activate && c.Level != Activate {
		c.setLevel(Activate, ByTool, "")
	}
	p.addCases(c, least)

	for _, g := range p.groups {
		if g.holds(t) {
			c.groups = append(c.groups, g)
		}
	}
	if c.groups == nil {
		c.groups = []*group{p.top}
	}
	return c
}

func (g *group) holds(t Tool) bool {
	_, named := g.names.match(t.Name, false)
	return named || (g.stated && t.Group == g.name)
}

func (c *Class) setLevel(level Level, basis Basis, rule string) {
	c.Level = level
	c.Basis = basis
	c.Rule = rule
}

// label applies the level and deny rules to a tool or method. A pattern cannot
// put it below least, and level is what it has if no rule says otherwise.
func (p *Policy) label(c *Class, least, level Level) {
	byName, byPattern, patternText := p.highestLevels(func(names patterns) (pattern, bool) {
		return names.match(c.Name, c.method)
	})
	switch {
	case byName != 0 && byPattern != Activate:
		c.setLevel(byName, ByName, c.Name)
	case byPattern != 0 && byPattern >= least:
		c.setLevel(byPattern, ByPattern, patternText)
	case byPattern != 0:
		c.setLevel(least, ByTool, "")
	case level != 0:
		c.setLevel(level, ByTool, "")
	default:
		c.setLevel(Delete, ByDefault, "")
	}

	for _, r := range p.denies {
		if r.covers(c.Name, c.method) {
			c.denies = append(c.denies, r)
		}
	}
}

// highestLevels returns the highest levels that an exact name and a pattern
// give, among the rules with no condition in which match finds one.
func (p *Policy) highestLevels(match func(patterns) (pattern, bool)) (byName, byPattern Level, patternText string) {
	for _, r := range p.levels {
		m, ok := match(r.names)
		if !ok || r.when != nil {
			continue
		}
		if m.exact() {
			byName = max(byName, r.level)
		} else if r.level > byPattern {
			byPattern = r.level
			patternText = m.text
		}
	}
	return byName, byPattern, patternText
}

// Why says where the level came from.
func (c *Class) Why() string {
	switch {
	case c.Basis == ByName:
		return "a rule names it"
	case c.Basis == ByPattern:
		return "it matches the rule `" + c.Level.String() + " " + c.Rule + "`"
	case c.Basis == ByTool && c.method:
		return "the specification defines it"
	case c.Basis == ByTool:
		return "the tool says so"
	}
	return "nothing says what it does"
}

// Unpinned reports whether the policy has pins, and this definition of the tool is not among them.
func (c *Class) Unpinned() bool {
	return c.pins != nil && c.pins.Check(c.Name, c.digest) != ""
}

// Conditional reports whether a `when` rule applies to the tool, so that the
// decision on one call says nothing of a call with other arguments.
func (c *Class) Conditional() bool {
	return len(c.Cases) > 0 || slices.ContainsFunc(c.denies, func(r *denyRule) bool { return r.when != nil })
}
