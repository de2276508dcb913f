package build

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/document"
	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
)

// sharedKind is the kind of component that holds each reference's target that is no
// component itself, because it is in another file or deep inside this one.
const sharedKind = "x-reach-shared"

// specPaths returns the operations that have a tool, by path and method.
func (b *builder) specPaths(ops []operation) *tree.Node {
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
		item := cmp.Or(paths.Get(op.Path), tree.Map())
		paths.Set(op.Path, item.Set(strings.ToLower(op.Method), node))
	}
	return paths
}

// spec writes spec.json, as [artifact.Spec] describes it.
func (b *builder) spec(header artifact.Header, ops []operation) ([]byte, error) {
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
	doc := b.root.Only("openapi", "info", "servers", "security", "tags", "externalDocs").
		Set("paths", b.specPaths(ops)).
		Set("components", components)

	out, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	out = append(out[:len(out)-1], `,"document":`...)
	out = doc.Append(out, w.ref)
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
		out = tree.Str(name).Append(out, nil)
		out = append(out, ':')
		out = w.shared.Get(name).Append(out, w.ref)
		out = append(out, ',')
	}
	return append(out[:len(out)-1], "}}}}"...), nil
}

// specWriter rewrites each reference to point at a component of spec.json.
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
