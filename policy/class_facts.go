package policy

import "slices"

// Unpinned reports whether the policy has pins, and this definition of the tool is not among them.
func (c *Class) Unpinned() bool {
	return c.pins != nil && c.pins.Check(c.Name, c.digest) != ""
}

// Conditional reports whether a `when` rule applies to the tool, so that the
// decision on one call says nothing of a call with other arguments.
func (c *Class) Conditional() bool {
	return len(c.Cases) > 0 || slices.ContainsFunc(c.denies, func(r *denyRule) bool { return r.when != nil })
}
