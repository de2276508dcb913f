// Package scaffold writes a first Caddyfile for a server's tools. As written, it
// permits only what the default policy does: every guess is a comment.
package scaffold

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

type tool struct {
	*toolsfilter.Tool
	token        string // its name in a rule, or "" if no rule can name it
	words, nouns []string
	group        *group
	guess        policy.Level
}

type writer struct{ strings.Builder }

// lines writes inside the mcp block.
func (w *writer) lines(lines ...string) {
	for _, line := range lines {
		if line != "" {
			w.WriteString("\t\t" + line)
		}
		w.WriteByte('\n')
	}
}

// Caddyfile returns the draft. upstream is the lines that name the server, and
// listed is its tools as the default policy sees them.
func Caddyfile(public *url.URL, upstream []string, listed []*toolsfilter.Tool) string {
	var tools []*tool
	for _, t := range listed {
		name, _ := token(t.Name)
		words := wordsOf(t.Name)
		tools = append(tools, &tool{Tool: t, token: name, words: words, guess: guess(words)})
	}
	slices.SortStableFunc(tools, func(a, b *tool) int { return strings.Compare(a.Name, b.Name) })
	tools = slices.CompactFunc(tools, func(a, b *tool) bool { return a.Name == b.Name })

	w := new(writer)
	fmt.Fprintf(w, `# A draft policy for %s. As it stands, callers get only those that say they are read-only.
# Edit it, see the effect with "caddy mcp tools", and start it with "caddy run".
#
# Levels: read < stage (inert, as a draft is) < write (changes something live) < delete (no undo).
# No ceiling permits the level activate, which is for what only a person should set off.
`, safetext.Count(len(tools), "tool"))
	if public.Scheme == "http" { // and so on loopback
		host := strings.TrimSuffix(public.Host, ":"+public.Port())
		fmt.Fprintf(w, "http://:%s {\n\tbind %s\n", cmp.Or(public.Port(), "80"), host)
	} else {
		fmt.Fprintf(w, "%s {\n", public.Host)
	}
	fmt.Fprintf(w, "\tmcp %s {\n", public)
	w.lines(upstream...)
	w.lines("", "# The ceiling of tools in no group. Each group below has its own.", "ceiling read",
		"", "# Ask a person before each call from this level up:", "# confirm delete",
		"", `# Withhold tools that are new or have changed since "caddy mcp lock":`, "# lock tools.lock.json")
	w.levels(tools)
	w.groups(tools)
	w.WriteString("\t}\n}\n")
	return w.String()
}

// levels writes a commented rule for each tool whose level needs a look. A tool goes in the first section that fits.
func (w *writer) levels(tools []*tool) {
	left := slices.Clone(tools)
	slices.SortStableFunc(left, func(a, b *tool) int { return cmp.Compare(a.guess, b.guess) })
	section := func(heading string, holds func(*tool) bool) {
		var last *tool
		left = slices.DeleteFunc(left, func(t *tool) bool {
			if !holds(t) {
				return false
			}
			if last == nil {
				w.lines("")
				w.lines(strings.Split("## "+strings.ReplaceAll(heading, "\n", "\n## "), "\n")...)
			} else if last.guess != t.guess && t.token != "" {
				w.lines("")
			}
			w.lines(t.suggestion())
			last = t
			return true
		})
	}
	section("No rule can spell these names. Each keeps the level shown, unless a pattern matches it.",
		func(t *tool) bool { return t.token == "" })
	section("These say nothing of what they do, so they count as delete.\n"+
		"The levels are guesses from their names: uncomment each line that you agree with.",
		func(t *tool) bool { return t.Class.Basis == policy.ByDefault && t.guess != 0 })
	section("These say nothing of what they do, and nor do their names.\n"+
		"They count as delete until you write another level.",
		func(t *tool) bool { return t.Class.Basis == policy.ByDefault })
	section("These say that they do less than their names suggest. Uncomment a line to raise the level.",
		func(t *tool) bool { return t.Level == 0 && t.guess > t.Class.Level })
	section("These say that they do more than their names suggest. Some servers overstate that,\n"+
		"but the tool may be right: uncomment a line only once you have checked.",
		func(t *tool) bool {
			return t.Level == 0 && t.guess != 0 && t.guess < t.Class.Level && t.guess != policy.Delete
		})
}

func (t *tool) suggestion() string {
	if t.token == "" {
		return fmt.Sprintf("## %s: %s", t.Class.Level, remark(t.Name))
	}
	line := fmt.Sprintf("# %s %s", cmp.Or(t.guess, policy.Delete), t.token)
	if about := remark(rawjson.Text(t.Raw, "description")); about != "" {
		line += " # " + about
	}
	return line
}

func (w *writer) groups(tools []*tool) {
	groups := groupsOf(tools)
	if len(groups) > 0 {
		w.lines("", `## Groups. Raise a ceiling for everyone, or add a line such as "ceiling write for owner".`)
	}
	for _, g := range groups {
		words := append([]string{"group", Quote(g.name)}, g.patterns(tools)...)
		w.lines("", strings.Join(words, " ")+" {", "\tceiling read", "}")
	}
}
