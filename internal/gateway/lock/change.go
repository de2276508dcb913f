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

// Kind is what happened to a tool.
type Kind string

// The kinds of change.
const (
	Added   Kind = "new"
	Changed Kind = "changed"
	Removed Kind = "gone"
)

// Change is a difference in one tool between two locks.
type Change struct {
	Endpoint, Tool string
	Kind           Kind

	before, after Definitions
}

// Compare returns the changes by endpoint and name.
func Compare(before, after Lock) (changes []Change) {
	for _, path := range keysOf(before, after) {
		for _, name := range keysOf(before[path], after[path]) {
			c := Change{Endpoint: path, Tool: name, Kind: Changed, before: before[path][name], after: after[path][name]}
			switch {
			case c.before == nil:
				c.Kind = Added
			case c.after == nil:
				c.Kind = Removed
			case maps.EqualFunc(c.before, c.after, func(_, _ []byte) bool { return true }): // the digests decide
				continue
			}
			changes = append(changes, c)
		}
	}
	return changes
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// String is the change for a terminal: a heading, and each value that differs.
// A new tool is shown whole, so that it can be reviewed before it is locked.
func (c Change) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%-8s %s %s\n", c.Kind, safetext.Line(c.Endpoint), safetext.Line(c.Tool))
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
