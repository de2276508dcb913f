package codemode

import (
	"cmp"
	_ "embed" // for the descriptions
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
	"github.com/caddy-reach/caddy-reach/internal/sandbox/frame"
	"github.com/caddy-reach/caddy-reach/policy"
)

// maxAreas is the room, in characters, for what the upstream has.
const maxAreas = 600

// The descriptions of the two tools, which a model reads. All but mcpExecute are formats for fmt.
var (
	//go:embed descriptions/mcp_search.txt
	mcpSearch string
	//go:embed descriptions/mcp_execute.txt
	mcpExecute string
	//go:embed descriptions/api_search.txt
	apiSearch string
	//go:embed descriptions/api_execute.txt
	apiExecute string
)

var (
	inputSchema = []byte(`{"type":"object","properties":{"code":{"type":"string",` +
		`"description":"An async arrow function in JavaScript (not TypeScript) that returns the result"}},` +
		`"required":["code"]}`)

	limits = fmt.Sprintf(
		"Limits: %g s, %d calls (Promise.all runs %d at once), %d characters returned, "+
			"so return only the fields that you need. console.log comes back too. There is no fetch or import.",
		sandbox.MaxTime.Seconds(), frame.MaxCalls, frame.MaxAtOnce, frame.MaxReturned)
)

// definitions returns the two tools, for a caller whose scripts reach as far as level.
func definitions(search, execute string, level policy.Level) []byte {
	allowed := "You may only read."
	if level > policy.Read {
		allowed = fmt.Sprintf("You may make calls up to the level %s. "+
			"A script is no transaction: if it fails, the error lists the changes that it had made.", level)
	}
	return rawjson.Array(
		definition(searchTool, search, policy.Read, false),
		definition(executeTool, execute+"\n\n"+allowed+" "+limits, level, true),
	)
}

func definition(name, description string, level policy.Level, openWorld bool) []byte {
	return rawjson.Object(
		rawjson.M("name", rawjson.Quote(name)),
		rawjson.M("description", rawjson.Quote(description)),
		rawjson.M("inputSchema", inputSchema),
		rawjson.M("annotations", rawjson.Object(
			rawjson.M("readOnlyHint", rawjson.Bool(level == policy.Read)),
			rawjson.M("destructiveHint", rawjson.Bool(level >= policy.Delete)),
			rawjson.M("openWorldHint", rawjson.Bool(openWorld)),
		)),
		rawjson.M("_meta", rawjson.Object(rawjson.M("reach/level", rawjson.Quote(level.String())))),
	)
}

// areas lists the largest of some counted things, as many as there is room for.
func areas(counts map[string]int) string {
	largestFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }
	names := slices.SortedFunc(maps.Keys(counts), largestFirst)
	var listed []string
	room := maxAreas
	for i, name := range names {
		entry := fmt.Sprintf("%s (%d)", clip(name, 60), counts[name])
		room -= len(entry) + len(", ")
		if room < 0 {
			listed = append(listed, fmt.Sprintf("and %d more", len(names)-i))
			break
		}
		listed = append(listed, entry)
	}
	return cmp.Or(strings.Join(listed, ", "), "none")
}

// clip returns text as one line of at most n characters.
func clip(text string, n int) string {
	runes := make([]rune, 0, min(n, len(text)))
	for _, r := range text {
		if len(runes) == n {
			return string(runes[:n-1]) + "…"
		}
		if unicode.IsControl(r) {
			r = ' '
		}
		runes = append(runes, r)
	}
	return string(runes)
}
