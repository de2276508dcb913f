package policy

// RaisingPattern is a pattern that lowers no tool, and raises only tools that say they are read.
type RaisingPattern struct {
	Level   Level
	Pattern string
	// Raised counts those tools, and Above the ones that it matches and cannot lower.
	Raised, Above int
}

// RaisingPatterns returns the stage and write patterns that probably do the
// opposite of what was meant. Those of other levels can only lower, or only raise.
func (p *Policy) RaisingPatterns(tools []Tool) []RaisingPattern {
	var found []RaisingPattern
	for _, r := range p.levels {
		if r.when != nil || r.level != Stage && r.level != Write {
			continue
		}
		for _, n := range r.names {
			if raising, ok := p.onlyRaises(r.level, n, tools); ok {
				found = append(found, raising)
			}
		}
	}
	return found
}

func (p *Policy) onlyRaises(level Level, n pattern, tools []Tool) (RaisingPattern, bool) {
	raising := RaisingPattern{Level: level, Pattern: n.text}
	if n.exact() || p.ignoreStated {
		return raising, false
	}
	for _, t := range tools {
		if !n.matches(t.Name, false) {
			continue
		}
		c := p.Classify(t)
		_, stated := t.stated()
		decides := c.Basis == ByPattern && c.Level == level
		switch {
		case decides && stated == Read:
			raising.Raised++
		case decides && stated != level:
			return raising, false
		case c.Basis == ByTool && c.Level > level:
			raising.Above++
		}
	}
	return raising, raising.Raised > 0
}
