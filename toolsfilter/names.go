package toolsfilter

import "github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"

// FindListed returns the tool that clients know by a name, or nil.
func (l *List) FindListed(name string) *Tool {
	if l.byListedName == nil {
		return l.byName[name]
	}
	return l.byListedName[name]
}

// name gives each tool the name under which it is listed.
func (f *Filter) name(list *List) {
	renamed := false
	for _, t := range list.Tools {
		t.ListedName = f.policy.ListedName(t.Name)
		if t.ListedName != t.Name {
			renamed = true
			t.Listed = rawjson.Set(t.Listed, rawjson.M("name", rawjson.Quote(t.ListedName)))
		}
	}
	if !renamed {
		return
	}
	list.byListedName = make(map[string]*Tool, len(list.Tools))
	for _, t := range list.Tools {
		list.byListedName[t.ListedName] = Worse(list.byListedName[t.ListedName], t)
	}
}
