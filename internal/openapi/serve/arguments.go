package serve

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

var structured = map[string]tree.Kind{"object": tree.Object, "array": tree.Array}

// arguments returns what a call will be sent with, checked.
func (t *tool) arguments(req *upstream.Request) (*tree.Node, error) {
	given := tree.Map()
	if raw := req.Message.Arguments; raw != nil {
		var err error
		given, err = tree.ParseJSON(raw)
		if err != nil {
			return nil, err
		}
	}
	args := tree.Map()
	for name, value := range given.Members() {
		if kind, only := structured[t.typeOf(name)]; only && value.Kind() == tree.String {
			if decoded := tree.Parse(value.Text, kind); decoded != nil {
				value = decoded
			}
		}
		// Models write null for what they mean to leave out.
		if value.Kind() != tree.Null {
			args.Set(name, value)
		}
	}
	if err := t.changesSomething(args); err != nil {
		return nil, err
	}
	if err := t.validator.check(t.definition, args); err != nil {
		return nil, err
	}
	for name, value := range t.defaults.Members() {
		if args.Get(name) == nil {
			args.Set(name, value)
		}
	}
	// The operator's rules must hold for what is sent, and not only for how it was written.
	if decided := req.Decision; decided.Class != nil && !tree.Equal(args, given) {
		switch d := decided.Decide(req.Caller, args.JSON()); {
		case !d.Allowed():
			return nil, errors.New(strings.TrimSuffix(d.Explain(), "."))
		case d.Level > decided.Level:
			return nil, fmt.Errorf("with its defaults filled in and its JSON strings decoded, this call is at the level %s. Give every argument, and each object as an object", d.Level)
		}
	}
	return args, nil
}

func (t *tool) typeOf(arg string) string {
	if arg == artifact.BodyArg && t.Body != nil {
		return t.Body.Type
	}
	if i := slices.IndexFunc(t.Params, func(p artifact.Param) bool { return p.Arg == arg }); i >= 0 {
		return t.Params[i].Type
	}
	return ""
}

// changesSomething refuses an empty update, which an API answers with a success
// that a model takes for the change that it meant.
func (t *tool) changesSomething(args *tree.Node) error {
	const maxNamed = 60
	body := args.Get(artifact.BodyArg)
	if t.Updates == nil || body != nil && (body.Kind() != tree.Object || body.Len() > 0) {
		return nil
	}
	// Some APIs take their changes in the query, and have a body only for the rest.
	if t.Method != "PATCH" && slices.ContainsFunc(t.Params, func(p artifact.Param) bool { return p.In == artifact.InQuery && args.Get(p.Arg) != nil }) {
		return nil
	}
	fields := strings.Join(t.Updates[:min(len(t.Updates), maxNamed)], ", ")
	if more := len(t.Updates) - maxNamed; more > 0 {
		fields += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Errorf("this update has nothing to change. Give body at least one of: %s", fields)
}

// typed reads a value that came as a part of a URL, or of the config, as the
// type that its parameter has. One that does not fit is left for the schema to refuse.
func typed(v *tree.Node, want, items string) *tree.Node {
	var read *tree.Node
	switch scalar := v.Kind() > tree.Null && v.Kind() < tree.Array; {
	case want == "array" && (scalar || v.Kind() == tree.Array):
		list := v.Items()
		if scalar {
			list = []*tree.Node{v}
			if v.Kind() == tree.String && items != "string" && items != "" {
				list = tree.Strs(strings.Split(v.Text, ",")...).Items()
			}
			if decoded := tree.Parse(v.Text, tree.Array); decoded != nil {
				list = decoded.Items()
			}
		}
		read = tree.List()
		for _, item := range list {
			read.Add(typed(item, items, ""))
		}
	case !scalar:
	case want == "string":
		read = tree.Str(v.Text)
	case want == "integer" || want == "number":
		read = tree.Parse(v.Text, tree.Number)
	case want == "boolean":
		read = tree.Parse(v.Text, tree.Bool)
	case want == "object":
		read = tree.Parse(v.Text, tree.Object)
	}
	if read == nil {
		return v
	}
	return read
}
