package scaffold

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/policy"
)

var wordPattern = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)

// wordsOf splits a name in snake, kebab or camel case.
func wordsOf(name string) []string {
	return strings.Fields(strings.ToLower(strings.Join(wordPattern.FindAllString(name, -1), " ")))
}

// verbs holds the level that each suggests. Zero is for those that could do anything.
var verbs = func() map[string]policy.Level {
	levels := map[string]policy.Level{}
	for level, words := range map[policy.Level]string{
		0:               "run execute exec eval evaluate call invoke manage do download navigate",
		policy.Read:     "get list read search find fetch retrieve describe show view query count lookup inspect whoami validate wait",
		policy.Write:    "create add update edit set put post patch write send reply push upload insert append move rename copy fork assign mark approve unapprove resolve reorder convert promote retry trigger play start restart close reopen enable disable confirm dismiss protect take save modify submit rebase",
		policy.Delete:   "delete remove destroy drop purge erase clear truncate wipe revoke kill terminate reset cancel stop unprotect",
		policy.Activate: "publish merge deploy activate",
	} {
		for word := range strings.FieldsSeq(words) {
			levels[word] = level
		}
	}
	return levels
}()

func isVerb(word string) bool {
	_, ok := verbs[word]
	return ok
}

// guess returns the level that a name suggests, or zero. It is only ever put to a person.
func guess(words []string) policy.Level {
	first := slices.IndexFunc(words, isVerb)
	if first < 0 {
		return 0
	}
	level, rest := verbs[words[first]], words[first+1:]
	if words[first] == "post" && len(rest) > 0 && (rest[0] == "search" || rest[0] == "query") {
		level = policy.Read // named after its HTTP method
	}
	// Other verbs are mostly nouns, as in get_merge_request; not so in get_or_create.
	for i, word := range rest[:max(len(rest)-1, 0)] {
		if word != "and" && word != "or" {
			continue
		}
		if level == 0 || verbs[rest[i+1]] == 0 {
			return 0
		}
		level = max(level, verbs[rest[i+1]])
	}
	switch {
	case words[first] == "query" && len(rest) == 0, level == policy.Read && slices.Contains(words, "sql"):
		return 0 // a statement may do anything
	case slices.Contains([]string{"create", "update", "edit", "save"}, words[first]) && level == policy.Write && slices.Contains(rest, "draft"):
		return policy.Stage
	}
	return level
}
