package build

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/document"
	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
)

// sharedKind is the kind of component that takes what references find anywhere
// else: in another file, or deep in this one.
const sharedKind = "x-reach-shared"

// spec writes spec.json, as [artifact.Spec] describes it.
func (b *builder) spec(header artifact.Header, ops []operation) ([]byte, error) {
	paths := tree.Map()
	for _, op := range ops {
		if op.Tool == "" {
			continue
		}
		node := tree.Map().Set(artifact.ToolMember, tree.Str(op.Tool))
		for key, value := range op.node.Without(artifact.ToolMember).Members() {
			node.Set(key, value)
		}
		if op.item.Get("parameters") != nil {
			node.Set("parameters", tree.List(document.Parameters(op.item, op.node)...))
		}
		paths.Set(op.Path, cmp.Or(paths.Get(op.Path), tree.Map()).Set(strings.ToLower(op.Method), node))
	}
	w := specWriter{refs: map[*tree.Node]string{}, shared: tree.Map()}
	components := tree.Map()
	for kind, all := range b.root.Get("components").Without(sharedKind, "pathItems").Members() {
		if all.Kind() == tree.Object && all.Target == nil {
			components.Set(kind, all)
		}
		for name, component := range components.Get(kind).Members() {
			w.refs[component] = artifact.ComponentRef(kind, name)
		}
	}
	out, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	out = append(out[:len(out)-1], `,"document":`...)
	out = b.root.Only("openapi", "info", "servers", "security", "tags", "externalDocs").Set("paths", paths).Set("components", components).Append(out, w.ref)
	if w.shared.Len() == 0 {
		return append(out, '}'), nil
	}
	// Writing a shared part may find more, so they come last.
	out = out[:len(out)-len("}}")]
	if components.Len() > 0 {
		out = append(out, ',')
	}
	out = append(out, `"`+sharedKind+`":{`...)
	for i := 0; i < w.shared.Len(); i++ { //nolint:intrange // it grows
		name := w.shared.Keys()[i]
		out = append(w.shared.Get(name).Append(append(tree.Str(name).Append(out, nil), ':'), w.ref), ',')
	}
	return append(out[:len(out)-1], "}}}}"...), nil
}

type specWriter struct {
	refs   map[*tree.Node]string
	shared *tree.Node
}

func (w specWriter) ref(dst []byte, ref *tree.Node) []byte {
	if w.refs[ref.Target] == "" {
		name := document.RefName(ref)
		for w.shared.Get(name) != nil {
			name += "_" + strconv.Itoa(w.shared.Len())
		}
		w.shared.Set(name, ref.Target)
		w.refs[ref.Target] = artifact.ComponentRef(sharedKind, name)
	}
	return ref.Without().Set("$ref", tree.Str(w.refs[ref.Target])).Append(dst, w.ref)
}

func (b *builder) products(ops []operation) []artifact.Product {
	products := map[string]artifact.Product{}
	for _, op := range ops {
		if op.Tool != "" {
			name := cmp.Or(op.tag(), area(op.Path))
			products[name] = artifact.Product{Name: name, Operations: products[name].Operations + 1}
		}
	}
	for _, tag := range b.root.Get("tags").Items() {
		if p, used := products[tag.Str("name")]; used {
			p.Description = tag.Str("description")
			products[p.Name] = p
		}
	}
	return slices.SortedFunc(maps.Values(products), func(a, b artifact.Product) int {
		return cmp.Or(b.Operations-a.Operations, strings.Compare(a.Name, b.Name))
	})
}

// area returns the first segment of a path that says what it is about.
func area(path string) string {
	for segment := range strings.SplitSeq(path, "/") {
		if strings.Trim(segment, "v0123456789.") != "" && segment != "api" && !strings.ContainsAny(segment, "{#?") {
			return segment
		}
	}
	return "other"
}
