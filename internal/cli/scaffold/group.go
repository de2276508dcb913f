package scaffold

import (
	"maps"
	"slices"
	"strings"
)

const (
	// minGroup is the fewest tools that are worth a group.
	minGroup = 2
	// minPattern keeps out patterns such as *ci*, which tools to come would match by chance.
	minPattern = 4
	// maxTries bounds the patterns that are tried for a group, each against every tool.
	maxTries = 32
)

var (
	fillers = strings.Fields("a an the and or to for by of in on all my bulk batch api")
	// scopes say where something is, as in list_project_members, unless nothing follows.
	scopes = strings.Fields("project group repo repository org organization workspace protected default draft")
)

type group struct {
	name  string
	tools []*tool
	// stated is true if its tools name it themselves, so that it needs no patterns.
	stated bool
}

// groupsOf sorts tools by what they act on. Each is in at most one group.
func groupsOf(tools []*tool) []*group {
	groups := map[string]*group{}
	subjects := map[string][]*tool{}
	prefix := commonPrefix(tools)
	for _, t := range tools {
		if _, ok := token(t.Group); ok {
			if groups[t.Group] == nil {
				groups[t.Group] = &group{name: t.Group, stated: true}
			}
			groups[t.Group].tools = append(groups[t.Group].tools, t)
			continue
		}
		t.nouns = nounsOf(t.words[prefix:])
		if len(t.nouns) > 0 && t.token != "" {
			subjects[t.nouns[0]] = append(subjects[t.nouns[0]], t)
		}
	}

	adoptLoneTools(subjects)
	for name, members := range subjects {
		if shareSecondNoun(members) {
			name += "_" + members[0].nouns[1]
		}
		if len(members) >= minGroup && groups[name] == nil {
			groups[name] = &group{name: name, tools: members}
			for _, t := range members {
				t.group = groups[name]
			}
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *group) int { return strings.Compare(a.name, b.name) })
}

// adoptLoneTools moves each tool that is alone with its subject to a later noun of
// its name, if that is a subject of others. So read_text_file joins the tools for files.
func adoptLoneTools(subjects map[string][]*tool) {
	for _, subject := range slices.Sorted(maps.Keys(subjects)) {
		if len(subjects[subject]) >= minGroup {
			continue
		}
		t := subjects[subject][0]
		for i, noun := range slices.Backward(t.nouns) {
			if noun != subject && subjects[noun] != nil {
				t.nouns = t.nouns[i:]
				subjects[noun] = append(subjects[noun], t)
				delete(subjects, subject)
				break
			}
		}
	}
}

// shareSecondNoun reports whether the tools' subject has two words, as pull_request does.
func shareSecondNoun(tools []*tool) bool {
	for _, t := range tools {
		if len(t.nouns) < 2 || t.nouns[1] != tools[0].nouns[1] {
			return false
		}
	}
	return true
}

// patterns returns a short list of patterns and names that match the group's tools, and no others among all.
func (g *group) patterns(all []*tool) (words []string) {
	if g.stated {
		return nil
	}
	left := g.tools
	try := func(pattern string, matches func(name, text string) bool) {
		text := strings.Trim(pattern, "*")
		if len(text) < minPattern || !barePattern.MatchString(text) {
			return
		}
		rest := slices.DeleteFunc(slices.Clone(left), func(t *tool) bool { return matches(t.Name, text) })
		matchesOutsider := func(t *tool) bool { return t.group != g && matches(t.Name, text) }
		if len(left)-len(rest) > 1 && !slices.ContainsFunc(all, matchesOutsider) {
			words = append(words, pattern)
			left = rest
		}
	}
	for _, subject := range slices.Compact([]string{g.name, strings.ReplaceAll(g.name, "_", "-")}) {
		try("*"+subject+"*", strings.Contains)
		tried := map[string]bool{}
		for _, t := range g.tools {
			before, _, found := strings.Cut(t.Name, subject)
			if found && !tried[before] && len(tried) < maxTries {
				tried[before] = true
				try(before+subject+"*", strings.HasPrefix)
			}
		}
	}
	for _, t := range left {
		words = append(words, t.token)
	}
	return words
}

// commonPrefix counts the words with which every name begins, as in slack_post_message.
func commonPrefix(tools []*tool) (n int) {
	// A name's last word is never part of the prefix.
	endsPrefix := func(t *tool) bool { return len(t.words) <= n+1 || t.words[n] != tools[0].words[n] }
	for len(tools) > 0 && !slices.ContainsFunc(tools, endsPrefix) {
		n++
	}
	return n
}

func nounsOf(words []string) (nouns []string) {
	verb := slices.IndexFunc(words, isVerb)
	for i, word := range words {
		joined := i > 0 && (words[i-1] == "and" || words[i-1] == "or") && isVerb(word)
		if i != verb && !joined && !slices.Contains(fillers, word) {
			nouns = append(nouns, singular(word))
		}
	}
	for len(nouns) > 1 && slices.Contains(scopes, nouns[0]) {
		nouns = nouns[1:]
	}
	return nouns
}

// endings are tried in order. Those that map to themselves protect words such as "access" and "status".
var endings = []struct{ plural, singular string }{
	{"ies", "y"}, {"ches", "ch"}, {"sses", "ss"}, {"tuses", "tus"}, {"ss", "ss"}, {"us", "us"}, {"s", ""},
}

func singular(word string) string {
	for _, ending := range endings {
		if stem, ok := strings.CutSuffix(word, ending.plural); ok && len(stem) > 1 {
			return stem + ending.singular
		}
	}
	return word
}
