package engine

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"modernc.org/libquickjs"
	"modernc.org/quickjs"
)

var (
	openingFence  = regexp.MustCompile("^[\\s\uFEFF]*```+(?i:javascript|typescript|json|[jt]sx?|mjs)?")
	exportDefault = regexp.MustCompile(`(?m)(?:^|[;}])[ \t]*(export\s+default)\b`)
	stackFrame    = regexp.MustCompile(`<eval>:(\d+):(\d+)`)
)

// A form is a way to read code. Each evaluates to a promise, and puts one line before the code.
type form struct {
	before, after string
	// isProgram says that the promise is of {value}: that of the last expression.
	isProgram bool
}

// forms are tried in order: the engine is the only parser that can tell them apart.
var forms = []form{
	{before: "(async () => (\n", after: "\n))()"}, // one expression, which is usually a function
	{before: "\n", isProgram: true},
	{before: "(async () => {\n", after: "\n})()"}, // statements with a return
}

// compile reads code in whichever form a model has written it. It runs nothing.
func compile(vm *quickjs.VM, code string) (bytecode []byte, isProgram bool, err error) {
	code = strings.TrimRightFunc(unfence(code), func(r rune) bool { return r == ';' || unicode.IsSpace(r) })
	candidates := []string{code + ";"}
	if at := exportDefault.FindStringSubmatchIndex(code); at != nil {
		// After a comma, a declaration is an expression.
		candidates = append(candidates, code[:at[2]]+"0,"+blank(code[at[2]+2:at[3]])+code[at[3]:]+";")
	}
	var furthest *quickjs.Error
	for _, code := range candidates {
		for i, f := range forms {
			source := code
			flags := quickjs.EvalGlobal
			if i == 0 {
				source = strings.TrimSuffix(code, ";")
			}
			if f.isProgram {
				flags |= libquickjs.MJS_EVAL_FLAG_ASYNC
			}
			bytecode, err = vm.Compile(f.before+source+f.after, flags)
			if err == nil {
				return bytecode, f.isProgram, nil
			}
			// The form that got furthest is the one that was meant.
			e, ok := errors.AsType[*quickjs.Error](err)
			if !ok {
				return nil, false, err
			}
			if furthest == nil || isFurther(e, furthest) {
				furthest = e
			}
		}
	}
	return nil, false, furthest
}

func isFurther(a, b *quickjs.Error) bool {
	if a.LineNumber != b.LineNumber {
		return a.LineNumber > b.LineNumber
	}
	return a.ColumnNumber > b.ColumnNumber
}

// unfence takes code out of a Markdown fence, and leaves it at its line and column.
func unfence(code string) string {
	opening := openingFence.FindString(code)
	if opening == "" {
		return code
	}
	rest := strings.TrimRightFunc(code[len(opening):], unicode.IsSpace)
	if strings.HasSuffix(rest, "```") {
		rest = strings.TrimRight(rest, "`")
	}
	return blank(opening) + rest
}

func blank(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return ' '
	}, text)
}

// locate returns the place in code that is highest on a stack, as a line to add to a message.
func locate(code, stack string) string {
	lines := strings.Split(strings.TrimRightFunc(code, unicode.IsSpace), "\n")
	places := stackFrame.FindAllStringSubmatch(stack, -1)
	for _, m := range places {
		line, _ := strconv.Atoi(m[1])
		column, _ := strconv.Atoi(m[2])
		// A place that the script does not have is in the library, or in the form around it.
		line--
		if line < 1 || line > len(lines) || column > len(lines[line-1])+1 {
			continue
		}
		const context = 60
		text := []rune(lines[line-1])
		from := max(0, min(column, len(text))-context)
		excerpt := strings.TrimSpace(string(text[from:min(len(text), from+2*context)]))
		return fmt.Sprintf("\n    at line %d, column %d: %s", line, column, excerpt)
	}
	if len(places) == 1 { // only a syntax error has a stack of one place
		return fmt.Sprintf("\n    at the end of the script, line %d", len(lines))
	}
	return ""
}
