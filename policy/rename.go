package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// setNames checks and keeps what a config says of how tools are listed.
func (p *Policy) setNames(cfg Config) error {
	p.server = cfg.Server
	p.prefix = cfg.Prefix
	p.rename = maps.Clone(cfg.Rename)
	p.describe = maps.Clone(cfg.Describe)
	p.renamedFrom = map[string]string{}

	for _, tool := range slices.Sorted(maps.Keys(p.rename)) {
		listed := p.rename[tool]
		if err := checkOneTool(tool); err != nil {
			return fmt.Errorf("rename %q: %w", tool, err)
		}
		if !isListable(listed) {
			return fmt.Errorf("rename %s %q: a listed name has 1 to %d characters, each a letter, a digit, _ or -",
				tool, listed, MaxListedName)
		}
		if other, taken := p.renamedFrom[listed]; taken {
			return fmt.Errorf("rename: both %s and %s are renamed to %s; give each a name of its own",
				other, tool, listed)
		}
		p.renamedFrom[listed] = tool
	}

	for _, tool := range slices.Sorted(maps.Keys(p.describe)) {
		if err := checkOneTool(tool); err != nil {
			return fmt.Errorf("describe %q: %w", tool, err)
		}
		if strings.TrimSpace(p.describe[tool]) == "" {
			return fmt.Errorf("describe %s: the description is empty", tool)
		}
	}
	return nil
}

// checkOneTool checks the name in a line that is about a single tool.
func checkOneTool(name string) error {
	switch {
	case name == "":
		return errors.New("the tool's name is empty")
	case strings.Contains(name, "*"):
		return errors.New("name one tool, not a pattern")
	}
	return nil
}

// isListable reports whether all clients take a name.
func isListable(name string) bool {
	hasOther := strings.ContainsFunc(name, func(r rune) bool { return !isNameCharacter(r) })
	return name != "" && len(name) <= MaxListedName && !hasOther
}

// Description returns the description that the operator gives a tool, or "".
func (p *Policy) Description(tool string) string { return p.describe[tool] }

// ChangesNames reports whether any tool could be listed under another name than its own.
func (p *Policy) ChangesNames() bool { return p.prefix != "" || len(p.rename) > 0 }
