package codemode

import (
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// scriptNames gives a server's tools the names by which scripts know them: renamed, but with no prefix.
type scriptNames struct {
	rename map[string]string
	// taken holds the names that tools are renamed to.
	taken map[string]bool
}

func newScriptNames(rename map[string]string) scriptNames {
	n := scriptNames{rename: rename, taken: map[string]bool{}}
	for _, name := range rename {
		n.taken[name] = true
	}
	return n
}

// involves reports whether a name is the old or the new one of a renamed tool.
func (n scriptNames) involves(name string) bool { return n.rename[name] != "" || n.taken[name] }

// of returns a tool's name. One whose own name was given to another tool keeps its prefix.
func (n scriptNames) of(t *toolsfilter.Tool) string {
	if n.involves(t.Name) {
		return t.ListedName
	}
	return t.Name
}

// own returns the server's own name for the tool that a script calls.
func (n scriptNames) own(name string, listing gate.ToolList) (string, error) {
	if len(n.rename) == 0 && listing.Find(name) != nil {
		return name, nil
	}
	var exact, alike []string
	for _, t := range listing.Tools() {
		known := n.of(t)
		id := identifier(known)
		switch {
		case known == name:
			exact = append(exact, t.Name)
		case !t.AppOnly && (id == name || id+"_" == name):
			alike = append(alike, t.Name)
		}
	}
	meant := slices.Compact(exact)
	if meant == nil {
		meant = alike
	}
	switch {
	case len(meant) > 1:
		return "", scriptErrorf(`%.100s could mean several tools. Give the exact name, as in ["the-name"](…).`, name)
	case len(meant) == 1:
		return meant[0], nil
	case n.involves(name): // the gate would take it for the server's own name
		return "", scriptError(gate.UnknownToolError(name).Message)
	}
	return name, nil // for the gate to refuse and log
}

// takenNames are members that the codemode object has of its own, or that the language looks up.
var takenNames = []string{
	"tools", "then", "toJSON", "constructor", "hasOwnProperty", "isPrototypeOf",
	"propertyIsEnumerable", "toLocaleString", "toString", "valueOf",
}

// identifier is a name as it can be written after a dot.
func identifier(name string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case r == '-' || r == '.' || r == ' ':
			return '_'
		case r == '_' || r == '$' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z':
			return r
		}
		return -1
	}, name)
	switch {
	case name == "" || '0' <= name[0] && name[0] <= '9':
		return "_" + name
	case slices.Contains(takenNames, name):
		return name + "_"
	}
	return name
}
