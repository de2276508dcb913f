package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/caddy-reach/caddy-reach/internal/openapi/schema"
	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

const (
	maxComplaints = 8
	// Unions that refer to themselves can take time exponential in a value's
	// depth, so a check may enter only this many shared schemas.
	baseSteps     = 20_000
	stepsPerValue = 50
)

var errIntricate = errors.New("the arguments are nested too intricately to be checked against the tool's schema")

// validator checks the arguments of one tool. It compiles the schema on first use.
type validator struct {
	once   sync.Once
	schema *jsonschema.Schema
	err    error

	counted bool       // the schema has $defs, so its steps are counted
	mu      sync.Mutex // guards steps
	steps   int        // how many are left for the current check
}

func (v *validator) compile(definition []byte) error {
	const location = "tool:///input"
	raw := rawjson.Get(definition, "inputSchema")
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(nil) // a schema never reads a file
	if err := compiler.AddResource(location, doc); err != nil {
		return err
	}
	for _, def := range rawjson.Members(rawjson.Get(raw, "$defs")) {
		shared, err := compiler.Compile(location + "#/$defs/" + def.Name)
		if err != nil {
			return err
		}
		// The library cannot be cancelled, but it calls a format on entering a schema.
		shared.Format = &jsonschema.Format{Validate: v.step}
		v.counted = true
	}
	v.schema, err = compiler.Compile(location)
	return err
}

func (v *validator) step(any) error {
	v.steps--
	if v.steps < 0 {
		return errIntricate
	}
	return nil
}

func (v *validator) check(definition []byte, args *tree.Node) error {
	v.once.Do(func() { v.err = v.compile(definition) })
	if v.err != nil {
		return fmt.Errorf("the tool's schema cannot be used: %w", v.err)
	}
	var in instance
	value := in.of(args)
	if in.err != nil {
		return in.err
	}
	if v.counted {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.steps = baseSteps + stepsPerValue*in.values
	}
	err := v.schema.Validate(value)
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	switch {
	case !ok:
		return err
	case v.steps < 0:
		return errIntricate
	}
	list := complaints(invalid)
	slices.Sort(list)
	list = slices.Compact(list)
	if len(list) > maxComplaints {
		list = append(list[:maxComplaints], fmt.Sprintf("and %d more", len(list)-maxComplaints))
	}
	return errors.New("the arguments do not fit the tool's schema: " + strings.Join(list, "; "))
}

// instance makes values in the form that the library takes.
type instance struct {
	values int
	err    error
}

func (in *instance) of(n *tree.Node) any {
	in.values++
	switch n.Kind() {
	case tree.String:
		return n.Text
	case tree.Bool:
		return n.Text == "true"
	case tree.Number:
		if !schema.Sane(n) {
			in.err = fmt.Errorf("the number %.40s is out of range", n.Text)
		}
		return json.Number(n.Text)
	case tree.Array:
		list := make([]any, n.Len())
		for i, item := range n.Items() {
			list[i] = in.of(item)
		}
		return list
	case tree.Object:
		object := make(map[string]any, n.Len())
		for name, member := range n.Members() {
			object[name] = in.of(member)
		}
		return object
	}
	return nil
}

var english = sync.OnceValue(func() *message.Printer { return message.NewPrinter(language.English) })

// complaints returns what is wrong. Of a union it takes the branches that came closest.
func complaints(e *jsonschema.ValidationError) (list []string) {
	place := "arguments"
	if len(e.InstanceLocation) > 0 {
		place = strings.Join(e.InstanceLocation, ".")
	}
	if len(e.Causes) == 0 {
		return []string{fmt.Sprintf("%.200s: %.300s", place, e.ErrorKind.LocalizedString(english()))}
	}
	_, union := e.ErrorKind.(*kind.AnyOf)
	// A branch for another type is the furthest from fitting, however few its complaints.
	const furthest = 1 << 20
	byCount := map[int][]string{}
	for _, cause := range e.Causes {
		found := complaints(cause)
		if _, otherType := cause.ErrorKind.(*kind.Type); otherType {
			byCount[furthest] = append(byCount[furthest], found...)
		} else {
			joined := strings.Join(found[:min(len(found), maxComplaints)], " and ")
			byCount[len(found)] = append(byCount[len(found)], joined)
		}
		list = append(list, found...)
	}
	if union {
		closest := byCount[slices.Min(slices.Collect(maps.Keys(byCount)))]
		return []string{fmt.Sprintf("%.1000s", strings.Join(slices.Compact(closest), ", or "))}
	}
	return list
}
