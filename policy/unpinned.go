package policy

// Unpinned reports whether the policy has pins, and this definition of the tool is not among them.
func (c *Class) Unpinned() bool {
	return c.pins != nil && c.pins.Check(c.Name, c.digest) != ""
}
