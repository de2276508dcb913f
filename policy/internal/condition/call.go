package condition

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// Call is the variables of one call. It decodes only what conditions look at.
type Call struct {
	// Arguments is a JSON object in which no name is repeated, or nil.
	Arguments []byte
	User      User
	// Ambiguity is set once a condition has looked at something that two JSON
	// parsers could read differently.
	Ambiguity error

	args  ref.Val
	texts []ref.Val // the string literals of the condition being evaluated
}

// ResolveName implements interpreter.Activation.
func (c *Call) ResolveName(name string) (any, bool) {
	if name != "args" {
		return c.User.resolve(name)
	}
	if c.args == nil {
		kind := string(c.Arguments[:min(1, len(c.Arguments))])
		if kind != "" && kind != "{" && kind != "n" {
			c.ambiguous("the arguments are not an object")
		}
		c.args = c.object(c.Arguments)
	}
	return c.args, true
}

// Parent implements interpreter.Activation.
func (*Call) Parent() interpreter.Activation { return nil }

func (c *Call) ambiguous(format string, args ...any) ref.Val {
	c.Ambiguity = fmt.Errorf(format, args...)
	return types.WrapErr(c.Ambiguity)
}

// lazy is a JSON value that is decoded once, when it is first looked at.
type lazy struct {
	raw   []byte
	value ref.Val
}

// NativeToValue implements types.Adapter.
func (c *Call) NativeToValue(native any) ref.Val {
	l, ok := native.(*lazy)
	if !ok {
		return types.DefaultTypeAdapter.NativeToValue(native)
	}
	if l.value == nil {
		l.value = c.decode(l.raw)
	}
	return l.value
}

// maxExact is the largest integer that parsers which use floats keep apart from its neighbours.
const maxExact = 1<<53 - 1

func (c *Call) decode(raw []byte) ref.Val {
	switch raw[0] {
	case '{':
		return c.object(raw)
	case '[':
		var elements []*lazy
		for _, element := range rawjson.Elements(raw) {
			elements = append(elements, &lazy{raw: element})
		}
		return types.NewDynamicList(c, elements)
	case '"':
		text, _ := rawjson.String(raw)
		if strings.ContainsRune(text, 0) {
			return c.ambiguous("the text %.60q holds a NUL, at which some servers stop", text)
		}
		return types.String(text)
	case 'n':
		return types.NullValue
	case 't', 'f':
		return types.Bool(raw[0] == 't')
	}
	n, _ := strconv.ParseFloat(string(raw), 64)
	switch {
	case math.Abs(n) > maxExact:
		return c.ambiguous("the number %.40s is too large for every server to read alike; send it as a string", raw)
	case n == math.Trunc(n):
		return types.Int(n)
	default:
		return types.Double(n)
	}
}

// object is a JSON object that notices when a server could take one name for another.
type object struct {
	traits.Mapper
	call *Call
	// spellings holds the names by their folded form.
	spellings map[string][]string
}

func (c *Call) object(raw []byte) ref.Val {
	members := rawjson.Members(raw)
	o := &object{call: c, spellings: make(map[string][]string, len(members))}
	values := make(map[string]any, len(members))
	for _, m := range members {
		folded := fold(m.Name)
		values[m.Name] = &lazy{raw: m.Value}
		o.spellings[folded] = append(o.spellings[folded], m.Name)
	}
	o.Mapper = types.NewStringInterfaceMap(c, values)
	return o
}

// fold gives one form to the names that rawjson.Resembles would take for each other.
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		name = strings.ToUpper(name) // ſ has no lower form but itself
	}
	return strings.ToLower(name)
}

func (o *object) Find(key ref.Val) (ref.Val, bool) {
	name, _ := key.(types.String)
	for _, spelling := range o.spellings[fold(string(name))] {
		if spelling != string(name) {
			return o.call.ambiguous("the argument %.60q could be read as %.60q", spelling, name), false
		}
	}
	return o.Mapper.Find(key)
}

// Iterator hands out names to be compared, so it checks those that the condition could mean.
func (o *object) Iterator() traits.Iterator {
	for _, text := range o.call.texts {
		o.Find(text)
	}
	return o.Mapper.Iterator()
}

func (o *object) Contains(key ref.Val) ref.Val {
	value, found := o.Find(key)
	if !found && value != nil {
		return value
	}
	return types.Bool(found)
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, _ := o.Find(key); value != nil {
		return value
	}
	return types.NewErr("no such key: %v", key)
}
