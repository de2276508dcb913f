package codemode

import (
	"bytes"
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// The parts that depend on the caller come first, then each component's.
const (
	rootPart = iota
	pathsPart
	componentsPart
	firstComponent
)

// maxInline is the size below which a member costs less to parse than to put off.
const maxInline = 160

// stubMembers are what most searches read of every operation.
var stubMembers = []string{"tags", "summary"}

// specIndex is an OpenAPI document cut into parts. They point into the file's bytes.
type specIndex struct {
	spec       *artifact.Spec
	parts      []*sandbox.Part
	byRef      map[string]int
	root       *sandbox.Part // without paths and components
	operations []int         // the part of each in spec.Operations
	unused     []int         // the components that no operation refers to
	documents  perList[*sandbox.Document]
}

func newSpecIndex(file []byte) (*specIndex, error) {
	spec, err := artifact.ReadSpec(file)
	if err != nil {
		return nil, err
	}
	x := &specIndex{spec: spec, parts: make([]*sandbox.Part, firstComponent), byRef: map[string]int{}}
	for i, c := range spec.Components {
		x.byRef[c.Ref] = firstComponent + i
	}
	for _, c := range spec.Components {
		x.add(&sandbox.Part{Value: c.JSON, Links: x.links(c.JSON), Ref: c.Ref})
	}
	for _, op := range spec.Operations {
		x.operations = append(x.operations, x.add(x.split(rawjson.Members(op.JSON))))
	}
	x.root = x.split(spec.Rest)
	used, visited := x.reachable(x.operations), make([]bool, len(x.parts))
	for _, part := range x.byRef {
		x.markAcyclic(part, visited)
		if used[part] == nil {
			x.unused = append(x.unused, part)
		}
	}
	return x, nil
}

func (x *specIndex) add(p *sandbox.Part) int {
	x.parts = append(x.parts, p)
	return len(x.parts) - 1
}

// split returns an object whose large members are parts of their own.
func (x *specIndex) split(members []rawjson.Member) *sandbox.Part {
	members, whole := slices.Clone(members), new(sandbox.Part)
	for i, m := range members {
		links := x.links(m.Value)
		if links != nil || len(m.Value) > maxInline && !slices.Contains(stubMembers, m.Name) {
			whole.Links = append(whole.Links, link(x.add(&sandbox.Part{Value: m.Value, Links: links}), m.Name))
			members[i].Value = null
		}
	}
	whole.Value = rawjson.Object(members...)
	return whole
}

var null = []byte("null")

func link(part int, path ...string) sandbox.Link {
	l := sandbox.Link{Part: part}
	for _, name := range path {
		l.Path = append(l.Path, rawjson.Quote(name))
	}
	return l
}

// links finds the references in a value.
func (x *specIndex) links(value []byte) (links []sandbox.Link) {
	if !bytes.Contains(value, []byte(`"$ref"`)) {
		return nil
	}
	var path [][]byte
	var walk func(r *rawjson.Reader) error
	within := func(r *rawjson.Reader, step []byte) error {
		path = append(path, step)
		defer func() { path = path[:len(path)-1] }()
		return walk(r)
	}
	walk = func(r *rawjson.Reader) (err error) {
		var target, count int
		switch r.Kind() {
		case '[':
			err = r.Array(func() error {
				index := rawjson.Int(int64(count))
				count++
				return within(r, index)
			})
		case '{':
			err = r.Members(func(name []byte) error {
				if kind := r.Kind(); kind == '{' || kind == '[' {
					return within(r, rawjson.Quote(string(name)))
				}
				isRef := string(name) == "$ref"
				scalar, err := r.Value()
				if isRef {
					ref, _ := rawjson.String(scalar)
					target = x.byRef[ref]
				}
				return err
			})
		default:
			_, err = r.Value()
		}
		if target != 0 {
			links = append(links, sandbox.Link{Part: target, Path: slices.Clone(path)})
		}
		return err
	}
	_ = rawjson.Read(value, walk) // ReadSpec has read it
	return links
}

// markAcyclic finds whether a cycle can be reached from a component. One that
// is met again while it is being visited is not yet marked, and so counts as in a cycle.
func (x *specIndex) markAcyclic(part int, visited []bool) bool {
	p := x.parts[part]
	if !visited[part] {
		visited[part] = true
		p.Acyclic = !slices.ContainsFunc(p.Links, func(l sandbox.Link) bool { return !x.markAcyclic(l.Part, visited) })
	}
	return p.Acyclic
}

// reachable returns the parts, with nil for those to which none of from leads.
func (x *specIndex) reachable(from []int) []*sandbox.Part {
	parts := make([]*sandbox.Part, len(x.parts))
	for todo := slices.Clone(from); len(todo) > 0; {
		i := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if parts[i] == nil {
			parts[i] = x.parts[i]
			for _, l := range parts[i].Links {
				todo = append(todo, l.Part)
			}
		}
	}
	return parts
}

// view returns the document with only these tools' operations, and without the
// components that only other operations use.
func (x *specIndex) view(tools []*toolsfilter.Tool) *sandbox.Document {
	visible := map[string]bool{}
	for _, t := range tools {
		visible[t.Name] = true
	}
	from := slices.Clone(x.unused)
	for _, l := range x.root.Links {
		from = append(from, l.Part)
	}
	var paths, components nested
	for i, op := range x.spec.Operations {
		if visible[op.Tool] {
			part := x.operations[i]
			head := slices.DeleteFunc(rawjson.Members(x.parts[part].Value), func(m rawjson.Member) bool {
				return !slices.Contains(stubMembers, m.Name)
			})
			paths.add(op.Path, op.Method, sandbox.Stub(part, head...))
			from = append(from, part)
		}
	}
	parts := x.reachable(from)
	var links []sandbox.Link
	for i, c := range x.spec.Components {
		if parts[firstComponent+i] != nil {
			components.add(c.Kind, c.Name, null)
			links = append(links, link(firstComponent+i, c.Kind, c.Name))
		}
	}
	parts[pathsPart] = &sandbox.Part{Value: paths.json(), StubDepth: 2}
	parts[componentsPart] = &sandbox.Part{Value: components.json(), Links: links}
	parts[rootPart] = &sandbox.Part{
		Value: rawjson.Set(x.root.Value, rawjson.M("paths", null), rawjson.M("components", null)),
		Links: append(slices.Clip(x.root.Links), link(pathsPart, "paths"), link(componentsPart, "components")),
	}
	return sandbox.NewDocument(parts)
}

// nested builds an object of objects, from members that come grouped by their outer name.
type nested struct {
	names  []string
	groups [][]rawjson.Member
}

func (n *nested) add(outer, inner string, value []byte) {
	if len(n.names) == 0 || n.names[len(n.names)-1] != outer {
		n.names, n.groups = append(n.names, outer), append(n.groups, nil)
	}
	last := &n.groups[len(n.groups)-1]
	*last = append(*last, rawjson.M(inner, value))
}

func (n *nested) json() []byte {
	members := make([]rawjson.Member, len(n.names))
	for i, name := range n.names {
		members[i] = rawjson.M(name, rawjson.Object(n.groups[i]...))
	}
	return rawjson.Object(members...)
}
