package artifact

import (
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// ToolMember is the member of each operation in spec.json that names its tool.
const ToolMember = "x-reach-tool"

// Spec is an index of the document in spec.json. Its parts are JSON that points
// into the file, so each can be parsed when it is first needed.
//
// The document has the shape of OpenAPI 3. A path item holds only operations
// that have a tool, each with all its parameters. A reference is a Component's
// Ref, letter for letter; any other "$ref" is sample data, or leads nowhere.
type Spec struct {
	// Rest has the document's members other than paths and components.
	Rest       []rawjson.Member
	Operations []Operation
	Components []Component
}

// Operation is one operation in a Spec. The operations of one path are next to each other.
type Operation struct {
	// Method is in lower case.
	Path, Method, Tool string
	JSON               []byte
}

// Component is a part of a Spec: components[Kind][Name].
type Component struct {
	Kind, Name, Ref string
	JSON            []byte
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1", "%", "%25")

// ComponentRef returns the reference to a component.
func ComponentRef(kind, name string) string {
	return "#/components/" + pointerEscapes.Replace(kind) + "/" + pointerEscapes.Replace(name)
}

// ReadSpec indexes spec.json in one pass.
func ReadSpec(file []byte) (*Spec, error) {
	s := new(Spec)
	err := rawjson.Read(file, func(r *rawjson.Reader) error {
		return r.Object([]string{"document"}, func(string) error {
			return r.Members(func(name []byte) error { return s.read(r, string(name)) })
		})
	})
	if err != nil {
		return nil, damaged(SpecFile, err)
	}
	return s, nil
}

func (s *Spec) read(r *rawjson.Reader, member string) error {
	if member != "paths" && member != "components" {
		value, err := r.Value()
		s.Rest = append(s.Rest, rawjson.M(member, value))
		return err
	}
	return r.Members(func(name []byte) error {
		outer := string(name) // a path, or a kind of component
		return r.Members(func(name []byte) error {
			inner := string(name) // a method, or a component's name
			value, err := r.Value()
			if member == "paths" {
				tool := rawjson.Text(value, ToolMember)
				s.Operations = append(s.Operations, Operation{Path: outer, Method: inner, Tool: tool, JSON: value})
			} else {
				ref := ComponentRef(outer, inner)
				s.Components = append(s.Components, Component{Kind: outer, Name: inner, Ref: ref, JSON: value})
			}
			return err
		})
	})
}
