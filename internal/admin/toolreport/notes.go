package toolreport

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

const (
	// cursorLimit is the length at which Cursor drops a tool: that of its name, and of Cursor's name for the server.
	cursorLimit = 60
	// usualServerName is how long a name people are likely to give a server in their client.
	usualServerName = 10
	// maxLengthNotes keeps an API with many long names from burying the other notes.
	maxLengthNotes = 10
)

func (t Tool) listedName() string { return cmp.Or(t.ListedName, t.Name) }

func conflictNotes(tools []*toolsfilter.Tool) (notes []string) {
	conflicts := toolsfilter.ConflictsAmong(tools)
	for _, listed := range slices.Sorted(maps.Keys(conflicts)) {
		rivals := conflicts[listed]
		notes = append(notes, fmt.Sprintf("%s and %s would both be listed as %s, so both are withheld. "+
			"Give one another name with `rename`.", rivals[0], rivals[1], listed))
	}
	return notes
}

func raisingNotes(p *policy.Policy, tools []policy.Tool) (notes []string) {
	for _, r := range p.RaisingPatterns(tools) {
		note := fmt.Sprintf("`%s %s` lowers nothing, and only raises %s.",
			r.Level, r.Pattern, safetext.Count(r.Raised, "read tool"))
		if r.Above > 0 {
			note += fmt.Sprintf(" It leaves %s at a higher level: only an exact name lowers what a tool states.",
				safetext.Count(r.Above, "tool"))
		}
		notes = append(notes, note)
	}
	return notes
}

func lengthNotes(tools []Tool) (notes []string) {
	long := slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool {
		return !t.Shown || len(t.listedName())+usualServerName < cursorLimit
	})
	for _, t := range long[:min(len(long), maxLengthNotes)] {
		note := t.listedName() + " is too long for Cursor"
		if room := cursorLimit - 1 - len(t.listedName()); room > 0 {
			note += ", unless Cursor's name for this server has at most " + safetext.Count(room, "character")
		}
		notes = append(notes, note+". Shorten it with `rename`.")
	}
	if more := len(long) - maxLengthNotes; more > 0 {
		notes = append(notes, "The same goes for "+safetext.Count(more, "more tool")+".")
	}
	return notes
}
