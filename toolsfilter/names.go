package toolsfilter

import (
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// FindListed returns the tool that clients know by a name, or nil.
func (l *List) FindListed(name string) *Tool {
	if l.byListedName == nil {
		return l.byName[name]
	}
	return l.byListedName[name]
}

// name gives each tool the name and the description under which it is listed.
func (f *Filter) name(list *List) {
	renamed := false
	for _, t := range list.Tools {
		t.ListedName = f.policy.ListedName(t.Name)
		if t.ListedName != t.Name {
			renamed = true
			t.Listed = rawjson.Set(t.Listed, rawjson.M("name", rawjson.Quote(t.ListedName)))
		}
		if text := f.policy.Description(t.Name); text != "" {
			t.Listed = rawjson.Set(t.Listed, rawjson.M("description", rawjson.Quote(text)))
		}
	}
	if renamed {
		list.withhold(ConflictsAmong(list.Tools))
	}
}

// Conflicts holds the listed names that several tools want, each with the own names of two of them.
type Conflicts map[string][2]string

// ConflictsAmong finds the tools of one server that have different names, and want the same listed name.
func ConflictsAmong(tools []*Tool) Conflicts {
	conflicts := Conflicts{}
	owners := make(map[string]string, len(tools))
	for _, t := range tools {
		if other, taken := owners[t.ListedName]; taken && other != t.Name {
			conflicts[t.ListedName] = [2]string{other, t.Name}
		}
		owners[t.ListedName] = t.Name
	}
	return conflicts
}

// Withholding returns the page with its tools that are in a conflict withheld.
// A page knows of the conflicts within it, but not of those with other pages.
func (p *Page) Withholding(conflicts Conflicts) *Page {
	if len(conflicts) == 0 {
		return p
	}
	page := *p
	page.List = new(*p.List)
	page.withhold(conflicts)
	return &page
}

// withhold replaces the tools and both indexes, so it changes nothing that a copy of the list shares.
func (l *List) withhold(conflicts Conflicts) {
	l.Tools = slices.Clone(l.Tools)
	l.byName = make(map[string]*Tool, len(l.Tools))
	l.byListedName = make(map[string]*Tool, len(l.Tools))
	for i, t := range l.Tools {
		if rivals, found := conflicts[t.ListedName]; found {
			other := rivals[0]
			if other == t.Name {
				other = rivals[1]
			}
			t = new(*t)
			t.Class = t.Class.InConflict(t.ListedName, other)
			l.Tools[i] = t
		}
		l.byName[t.Name] = Worse(l.byName[t.Name], t)
		l.byListedName[t.ListedName] = Worse(l.byListedName[t.ListedName], t)
	}
}
