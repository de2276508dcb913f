package lock

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

// maxDepth is how far a change is traced into a schema. Below it, values are shown whole.
const maxDepth = 12

// Kind is what happened to a tool, a prompt or instructions.
type Kind string

// The kinds of change.
const (
	Added   Kind = "new"
	Changed Kind = "changed"
	Removed Kind = "gone"
)

// Part is what a change is to.
type Part string

// The parts of a server that are pinned.
const (
	Tool         Part = "tool"
	Prompt       Part = "prompt"
	Instructions Part = "instructions"
)

// Change is a difference between two locks in one tool, one prompt, or a server's instructions.
type Change struct {
	Server string
	Part   Part
	Name   string // empty for instructions
	Kind   Kind

	before, after Definitions
}

// Compare returns the changes by server, part and name.
func Compare(before, after Lock) (changes []Change) {
	for _, key := range keysOf(before, after) {
		for _, part := range []Part{Tool, Prompt, Instructions} {
			old, current := before[key].part(part), after[key].part(part)
			for _, name := range keysOf(old, current) {
				c := Change{Server: key, Part: part, Name: name, before: old[name], after: current[name]}
				c.Kind = c.kind()
				if c.Kind != "" {
					changes = append(changes, c)
				}
			}
		}
	}
	return changes
}

// kind returns "" if nothing has changed.
func (c Change) kind() Kind {
	switch {
	case c.before == nil:
		return Added
	case c.after == nil:
		return Removed
	case maps.EqualFunc(c.before, c.after, func(_, _ []byte) bool { return true }): // the digests decide
		return ""
	}
	return Changed
}

// part returns the pins of one kind. Instructions come as one definition with no name.
func (s Server) part(part Part) Named {
	switch {
	case part == Tool:
		return s.Tools
	case s.Guidance == nil:
		return nil
	case part == Prompt:
		return s.Guidance.Prompts
	case len(s.Guidance.Instructions) == 0:
		return nil
	}
	texts := Definitions{}
	for _, text := range s.Guidance.Instructions {
		texts[text] = rawjson.Object(rawjson.M("text", rawjson.Quote(text)))
	}
	return Named{"": texts}
}

func (c Change) subject() string {
	switch c.Part {
	case Prompt:
		return "(prompt) " + c.Name
	case Instructions:
		return "(instructions)"
	}
	return c.Name
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// String is the change for a terminal: a heading, and each value that differs.
// What is new is shown whole, so that it can be reviewed before it is locked.
func (c Change) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-8s %s %s\n", c.Kind, safetext.Line(c.Server), safetext.Line(c.subject()))
	if c.Kind == Removed {
		return b.String()
	}
	before, after := c.before.leaves(), c.after.leaves()
	delete(before, ".name") // it is in the heading
	delete(after, ".name")
	for _, at := range keysOf(before, after) {
		show := func(sign string, these, others []string) {
			for _, value := range these {
				if !slices.Contains(others, value) {
					fmt.Fprintf(&b, "  %s %s: %s\n", sign, safetext.Line(at[1:]), safetext.Line(value))
				}
			}
		}
		show("-", before[at], after[at])
		show("+", after[at], before[at])
	}
	return b.String()
}

// leaves returns the values at each place in the definitions.
func (ds Definitions) leaves() map[string][]string {
	leaves := map[string][]string{}
	var walk func(at string, value []byte)
	walk = func(at string, value []byte) {
		var members []rawjson.Member
		if strings.Count(at, ".") < maxDepth {
			members = rawjson.Members(value)
		}
		for _, m := range members {
			walk(at+"."+m.Name, m.Value)
		}
		if len(members) == 0 && !slices.Contains(leaves[at], string(value)) {
			leaves[at] = append(leaves[at], string(value))
		}
	}
	for _, definition := range ds.sorted() {
		walk("", definition)
	}
	return leaves
}
