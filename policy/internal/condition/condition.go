// Package condition evaluates the CEL of argument rules. It notices arguments
// that the upstream could read differently from the rule.
package condition

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

// In CEL, true == "true" is false. A server may well take one for the other, so
// these replace ==, != and in, and fail on values of different types.
var strict = map[string]string{
	operators.Equals:    "strict_equals",
	operators.NotEquals: "strict_differs",
	operators.In:        "strict_in",
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	binary := func(operator string, do func(a, b ref.Val) ref.Val) cel.EnvOption {
		name := strict[operator]
		operands := []*cel.Type{cel.DynType, cel.DynType}
		return cel.Function(name, cel.Overload(name, operands, cel.BoolType, cel.BinaryBinding(do)))
	}
	options := []cel.EnvOption{
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("user.teams", cel.ListType(cel.StringType)),
		ext.Strings(),
		cel.OptionalTypes(),
		cel.EnableErrorOnBadPresenceTest(true),
		cel.CrossTypeNumericComparisons(true),
		binary(operators.Equals, equals),
		binary(operators.In, in),
		binary(operators.NotEquals, differs),
	}
	for _, field := range []string{"id", "email", "domain", "issuer", "subject", "client"} {
		options = append(options, cel.Variable("user."+field, cel.StringType))
	}
	return cel.NewEnv(options...)
})

// kind returns a value's type, with all numbers as one type.
func kind(v ref.Val) ref.Type {
	if t := v.Type(); t != types.IntType && t != types.UintType {
		return t
	}
	return types.DoubleType
}

func equals(a, b ref.Val) ref.Val {
	if kind(a) != kind(b) {
		return types.NewErr("%s is compared with %s", a.Type().TypeName(), b.Type().TypeName())
	}
	return a.Equal(b)
}

func differs(a, b ref.Val) ref.Val {
	same := equals(a, b)
	if known, ok := same.(types.Bool); ok {
		return !known
	}
	return same
}

func in(value, collection ref.Val) ref.Val {
	list, ok := collection.(traits.Lister)
	if !ok {
		if object, ok := collection.(traits.Mapper); ok && kind(value) == types.StringType {
			return object.Contains(value)
		}
		return types.NewErr("in needs a list, or a name and an object")
	}
	var found ref.Val = types.False
	elements := list.Iterator()
	for elements.HasNext() == types.True {
		same := equals(value, elements.Next())
		if same == types.True {
			return same
		}
		if same != types.False {
			found = same // an error, which counts unless a later element is equal
		}
	}
	return found
}

// Condition is a compiled expression. It is safe for concurrent use.
type Condition struct {
	// ReadsArguments and ReadsUser say which variables the expression mentions.
	ReadsArguments, ReadsUser bool

	program cel.Program
	texts   []ref.Val // its string literals
}

// Compile checks an expression over args and user.
func Compile(expression string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("column %d: %s; "+
			"it can use args.<name> and user.id, .email, .domain, .teams, .issuer, .subject and .client",
			first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if out := checked.OutputType(); !out.IsExactType(cel.BoolType) && !out.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it yields %v, and must yield true or false", out)
	}

	parsed, _ := env.Parse(expression)
	c := new(Condition)
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		makeStrict(e)
		if e.Kind() == ast.IdentKind {
			name := strings.TrimPrefix(e.AsIdent(), ".")
			c.ReadsArguments = c.ReadsArguments || name == "args"
			c.ReadsUser = c.ReadsUser || name == "user"
		}
		if e.Kind() == ast.LiteralKind && e.AsLiteral().Type() == types.StringType {
			c.texts = append(c.texts, e.AsLiteral())
		}
	}))

	checked, issues = env.Check(parsed)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	c.program, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize))
	return c, err
}

func makeStrict(e ast.Expr) {
	if e.Kind() != ast.CallKind || strict[e.AsCall().FunctionName()] == "" {
		return
	}
	call := e.AsCall()
	for _, arg := range call.Args() {
		if arg.Kind() == ast.LiteralKind && arg.AsLiteral() == types.NullValue {
			return // anything may be tested for null
		}
	}
	e.SetKindCase(ast.NewExprFactory().NewCall(e.ID(), strict[call.FunctionName()], call.Args()...))
}

const missingPrefix = "no such key"

// Missing reports whether an error of Holds is only that an argument is absent.
// CEL has no type for that.
func Missing(err error) bool { return strings.HasPrefix(err.Error(), missingPrefix) }

var errNotBool = errors.New("it yields neither true nor false")

// Holds evaluates the condition for a call. The error says that it could not be.
func (c *Condition) Holds(call *Call) (bool, error) {
	call.texts = c.texts
	out, _, err := c.program.Eval(call)
	holds, ok := out.(types.Bool)
	if err == nil && !ok {
		err = errNotBool
	}
	return bool(holds), err
}
