package scaffold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/policy"
)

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

	// Many servers mark every tool but their reads as destructive, or leave that hint to its default.
	left = slices.DeleteFunc(left, func(t *tool) bool { return t.Level != 0 || t.Class.Level != policy.Delete })
	for _, t := range left {
		if t.guess == 0 && !runsAnything(t.words) {
			t.guess = policy.Write
		} else {
			t.guess = policy.Delete
		}
	}
	section("These count as delete because of their hints, and their names say little.\n"+
		"Uncomment the line of each tool whose effect can be undone.",
		func(t *tool) bool { return t.guess == policy.Write })
	section("These count as delete because of their hints, and their names suggest that this is right.\n"+
		"To lower one, uncomment its line and write another level.",
		func(*tool) bool { return true })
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
