package policy

import (
	"regexp"
	"slices"
)

// hashSuffix ends the names of OpenAPI operations that want the same name.
var hashSuffix = regexp.MustCompile(`_[0-9a-f]{8}$`)

// plainName returns the name that a tool had before a hash was added to it.
func plainName(name string) (string, bool) {
	at := hashSuffix.FindStringIndex(name)
	if at == nil {
		return name, false
	}
	return name[:at[0]], true
}

// keepRestrictions holds a tool to the rules that restrict it under its plain
// name. Otherwise a document could lift them by adding an operation of that name.
func (c *Class) keepRestrictions(plain *Class) {
	for _, r := range plain.denies {
		if !slices.Contains(c.denies, r) {
			c.denies = append(c.denies, r)
		}
	}
	for _, g := range plain.groups {
		if g.name != "" && !slices.Contains(c.groups, g) {
			c.groups = append(c.groups, g)
		}
	}
	byRule := plain.Basis == ByName || plain.Basis == ByPattern
	if c.Basis == ByName && plain.Level != Activate {
		return // the operator has given the new name a level
	}
	if byRule && plain.Level > c.Level {
		c.setLevel(plain.Level, ByPattern, plain.Rule)
		c.Cases = slices.DeleteFunc(c.Cases, func(k Case) bool { return k.Level < c.Level })
	}
	for _, k := range plain.Cases {
		if k.Level > c.Level && !slices.Contains(c.Cases, k) {
			c.Cases = append(c.Cases, k)
		}
	}
}
