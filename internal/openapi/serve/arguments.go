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

// arguments returns the arguments that a call is sent with: decoded, validated, and with defaults filled in.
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
		// Some clients send an object or an array as a string of JSON.
		if kind, ok := structured[t.typeOf(name)]; ok && value.Kind() == tree.String {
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
	if req.Decision.Class != nil && !tree.Equal(args, given) {
		if err := decideAgain(req, args); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// decideAgain refuses changed arguments that the policy denies, or puts at a higher level than the original ones.
func decideAgain(req *upstream.Request, args *tree.Node) error {
	d := req.Decision.Decide(req.Caller, args.JSON())
	if !d.Allowed() {
		return errors.New(strings.TrimSuffix(d.Explain(), "."))
	}
	if d.Level > req.Decision.Level {
		return fmt.Errorf("with its defaults filled in and its JSON strings decoded, this call is at the level %s. "+
			"Give every argument, and each object as an object", d.Level)
	}
	return nil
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

// changesSomething refuses an empty update. An API answers one with success, and a model
// would then believe that it had made the change that it meant.
func (t *tool) changesSomething(args *tree.Node) error {
	const maxNamed = 60
	if t.Updates == nil {
		return nil
	}
	body := args.Get(artifact.BodyArg)
	empty := body == nil || (body.Kind() == tree.Object && body.Len() == 0)
	if !empty {
		return nil
	}
	// Some APIs take their changes in the query, and have a body only for the rest.
	givenInQuery := func(p artifact.Param) bool { return p.In == artifact.InQuery && args.Get(p.Arg) != nil }
	if t.Method != "PATCH" && slices.ContainsFunc(t.Params, givenInQuery) {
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
	switch {
	case want == "array" && (v.IsScalar() || v.Kind() == tree.Array):
		read = tree.List()
		for _, item := range listItems(v, items) {
			read.Add(typed(item, items, ""))
		}
	case !v.IsScalar():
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

// listItems returns the items of a value given for an array. A scalar may be an
// array in JSON, a list with commas, or a single item.
func listItems(v *tree.Node, itemType string) []*tree.Node {
	if v.Kind() == tree.Array {
		return v.Items()
	}
	if decoded := tree.Parse(v.Text, tree.Array); decoded != nil {
		return decoded.Items()
	}
	if v.Kind() == tree.String && itemType != "string" && itemType != "" {
		return tree.Strs(strings.Split(v.Text, ",")...).Items()
	}
	return []*tree.Node{v}
}
