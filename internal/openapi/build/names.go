package build

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
)

// maxName is the longest name of a tool or an argument that model APIs take.
const maxName = 64

// nameAll names the tools. Operators write rules against these names, so no name depends
// on the document's order. If two operations want the same name, both get a hash after it.
func nameAll(ops []operation) {
	wanted := map[string]int{}
	for _, op := range ops {
		if op.Skipped == "" {
			op.Tool = shorten(op.wantedName())
			wanted[op.Tool]++
		}
	}
	for _, op := range ops {
		if wanted[op.Tool] > 1 {
			op.Tool = withHash(op.Tool, op.Method+" "+op.Path)
		}
	}
	taken := map[string]bool{}
	for _, op := range ops {
		if op.Tool != "" && taken[op.Tool] {
			op.Skipped = "another operation has its name, " + op.Tool
			op.Tool = ""
		}
		taken[op.Tool] = true
	}
}

func (op operation) wantedName() string {
	if method := snake(op.node.Str("x-fern-sdk-method-name")); method != "" {
		return snake(strings.Join(op.node.Get("x-fern-sdk-group-name").Strs(), " ") + " " + method)
	}
	if id := snake(op.node.Str("operationId")); id != "" {
		return id
	}
	return snake(op.Method + " " + artifact.Variable.ReplaceAllString(op.Path, " by $0"))
}

var (
	// A word starts at a capital after a small letter or digit, and at the last
	// capital of a run if a word follows: listDNSRecords, but not listURLs.
	afterSmall = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	afterRun   = regexp.MustCompile(`([A-Z])([A-Z](?:[a-z]{2}|[a-rt-z]))`)
	notInWord  = regexp.MustCompile(`[^a-z0-9]+`)
	notInArg   = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

func snake(text string) string {
	text = afterRun.ReplaceAllString(afterSmall.ReplaceAllString(text, "$1 $2"), "$1 $2")
	return strings.Trim(notInWord.ReplaceAllString(strings.ToLower(text), "_"), "_")
}

func shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	return withHash(name, name)
}

func withHash(name, of string) string {
	sum := sha256.Sum256([]byte(of))
	return fmt.Sprintf("%s_%x", strings.TrimRight(name[:min(len(name), maxName-9)], "_"), sum[:4])
}

func validArg(name string) bool {
	return name != "" && len(name) <= maxName && !notInArg.MatchString(name)
}

// argNames are the arguments that one tool has so far.
type argNames map[string]bool

// claim returns a free argument name, as near to name as it can be.
func (taken argNames) claim(name, in string) string {
	base := name
	if !validArg(base) {
		base = strings.Trim(notInArg.ReplaceAllString(name, "_"), "_")
		if base == "" {
			base = in
		}
	}
	arg := shorten(base)
	if taken[arg] {
		arg = shorten(base + "_" + in)
	}
	for n := 2; taken[arg]; n++ {
		arg = shorten(fmt.Sprintf("%s_%s_%d", base, in, n))
	}
	taken[arg] = true
	return arg
}
