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

// verbsByLevel has the verbs that suggest each level. Those under zero could do anything.
var verbsByLevel = map[policy.Level]string{
	0: "run execute exec eval evaluate call invoke manage do download navigate",
	policy.Read: "get list read search find fetch retrieve describe show view query count lookup inspect whoami " +
		"validate wait",
	policy.Write: "create add update edit set put post patch write reply push upload insert append move " +
		"rename copy fork assign mark approve unapprove resolve reorder convert promote retry trigger play start " +
		"restart close reopen enable disable confirm dismiss protect take save modify submit rebase",
	policy.Delete: "delete remove destroy drop purge erase clear truncate wipe revoke kill terminate reset " +
		"cancel stop unprotect",
	policy.Activate: "publish merge deploy activate send",
}

// verbs has the level that each verb suggests.
var verbs = func() map[string]policy.Level {
	levels := map[string]policy.Level{}
	for level, words := range verbsByLevel {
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

// guess returns the level that a name suggests, or zero. It only ever appears in a comment, for a person to check.
func guess(words []string) policy.Level {
	first := slices.IndexFunc(words, isVerb)
	if draftsSomething(words, first) {
		return policy.Stage
	}
	if first < 0 {
		return 0
	}
	verb := words[first]
	rest := words[first+1:]
	level := verbs[verb]
	if verb == "post" && len(rest) > 0 && (rest[0] == "search" || rest[0] == "query") {
		level = policy.Read // named after its HTTP method
	}

	// A later verb is usually a noun, as in get_merge_request. It counts only after "and" or "or", as in get_or_create.
	for i, word := range rest[:max(len(rest)-1, 0)] {
		if word != "and" && word != "or" {
			continue
		}
		if level == 0 || verbs[rest[i+1]] == 0 {
			return 0
		}
		level = max(level, verbs[rest[i+1]])
	}

	saves := slices.Contains([]string{"create", "update", "edit", "save"}, verb)
	switch {
	case verb == "query" && len(rest) == 0, level == policy.Read && slices.Contains(words, "sql"):
		return 0 // a statement may do anything
	case saves && level == policy.Write && slices.Contains(rest, "draft"):
		return policy.Stage
	}
	return level
}

// draftsSomething reports whether "draft" is the name's verb, as in draft_email and draft_reply.
// first is the place of the first other verb, or -1.
func draftsSomething(words []string, first int) bool {
	at := slices.Index(words, "draft")
	if at < 0 || at == len(words)-1 {
		return false
	}
	return first < 0 || first == at+1 && (words[first] == "reply" || words[first] == "post")
}

// runsAnything reports whether a name suggests that the tool runs the caller's code, command or statement.
func runsAnything(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(codeWords, word) })
}

var codeWords = strings.Fields("run execute exec eval evaluate call invoke shell command script sql query")
