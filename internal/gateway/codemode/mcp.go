package codemode

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
	"github.com/caddy-reach/caddy-reach/internal/sandbox/frame"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// mcpDialect gives scripts an MCP server's tools as functions.
type mcpDialect struct{ documents documents }

func (*mcpDialect) api() frame.API { return 0 }

func (*mcpDialect) describe(visible []*toolsfilter.Tool) (search, execute string) {
	return fmt.Sprintf(mcpSearch, len(visible), summarizeTools(visible)), mcpExecute
}

var (
	word        = regexp.MustCompile(`[A-Z]?[a-z]{3,}|[A-Z]{3,}`)
	commonWords = strings.Fields("add and create delete for get list remove set update")
)

// summarizeTools names the tools if they are few, and else what they are about.
func summarizeTools(tools []*toolsfilter.Tool) string {
	var names []string
	size := 0
	for _, t := range tools {
		size += len(t.Name) + len(", ")
		if size <= maxAreas {
			names = append(names, t.Name)
		}
	}
	if size <= maxAreas {
		return "Tools: " + cmp.Or(clip(strings.Join(names, ", "), maxAreas), "none") + "."
	}
	counts := map[string]int{}
	for _, t := range tools {
		if t.Group != "" {
			counts[t.Group]++
			continue
		}
		for _, w := range word.FindAllString(t.Name, -1) {
			w = strings.ToLower(w)
			if !slices.Contains(commonWords, w) {
				counts[w]++
			}
		}
	}
	return "Main areas: " + areas(counts) + "."
}

func (d *mcpDialect) document(visible []*toolsfilter.Tool) (*sandbox.Document, error) {
	identify := func(t *toolsfilter.Tool) uint64 { return maphash.Bytes(seed, t.Listed) }
	return d.documents.get(visible, identify, func() *sandbox.Document {
		parts := make([]*sandbox.Part, 1, 1+len(visible))
		stubs := make([][]byte, len(visible))
		for i, t := range visible {
			stubs[i] = sandbox.Stub(len(parts),
				rawjson.M("name", rawjson.Quote(t.Name)),
				rawjson.M("description", rawjson.Get(t.Listed, "description")))
			parts = append(parts, &sandbox.Part{Value: t.Listed})
		}
		parts[0] = &sandbox.Part{Value: rawjson.Array(stubs...), StubDepth: 1}
		return sandbox.NewDocument(parts)
	}), nil
}

func (*mcpDialect) resolve(name string, arguments []byte, list func() (gate.ToolList, error)) (toolCall, error) {
	if arguments[0] != '{' {
		return toolCall{}, scriptErrorf(
			"The arguments of %.100s must be one object. Nothing was sent to the server.", name)
	}
	listing, err := list()
	if err != nil {
		return toolCall{}, err
	}
	// A name that fits nothing goes on as it is, for the gate to refuse and log.
	if listing.Find(name) == nil {
		var meant []string
		for _, t := range listing.Tools() {
			id := identifier(t.Name)
			if !t.AppOnly && (id == name || id+"_" == name) {
				meant = append(meant, t.Name)
			}
		}
		if len(meant) > 1 {
			return toolCall{}, scriptErrorf(
				`%.100s could mean several tools. Give the exact name, as in codemode["the-name"](…).`, name)
		}
		if len(meant) == 1 {
			name = meant[0]
		}
	}
	return toolCall{name, arguments, name + "(" + string(arguments[:min(len(arguments), 4*maxLabel)]) + ")"}, nil
}

// identifier is a tool's name as it can be written after a dot. With one more
// underscore it also serves a name that is taken, such as tools.
func identifier(name string) string {
	name = strings.Map(func(r rune) rune {
		switch {
		case r == '-' || r == '.' || r == ' ':
			return '_'
		case r == '_' || r == '$' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z':
			return r
		}
		return -1
	}, name)
	if name == "" || '0' <= name[0] && name[0] <= '9' {
		return "_" + name
	}
	return name
}

func (*mcpDialect) unwrap(result []byte) ([]byte, error) {
	var content, structured []byte
	var failed bool
	for _, m := range rawjson.Members(result) {
		switch m.Name {
		case "content":
			content = m.Value
		case "structuredContent":
			structured = m.Value
		case "isError":
			failed = string(m.Value) == "true"
		}
	}
	if !failed && structured != nil && string(structured) != "null" {
		return structured, nil
	}
	var texts []string
	blocks := rawjson.Elements(content)
	for _, block := range blocks {
		if rawjson.Text(block, "type") == "text" {
			texts = append(texts, rawjson.Text(block, "text"))
		}
	}
	text := strings.Join(texts, "\n")
	switch {
	case failed:
		return nil, &sandbox.Failure{Message: cmp.Or(text, "The tool failed, and did not say why."), Body: structured}
	case len(texts) == 0 || len(texts) < len(blocks):
		return result, nil // an image or a resource has no plainer form
	case jsontext.Value(text).IsValid():
		return []byte(text), nil
	default:
		return rawjson.Quote(text), nil
	}
}
