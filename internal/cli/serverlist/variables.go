package serverlist

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
)

// variables expands the ${…} in one entry, and collects what goes wrong.
type variables struct {
	file *file
	// programsOwn is the entry's env, once that is known. A program such as
	// mcp-remote expands those variables in its arguments by itself.
	programsOwn map[string]string

	unset []string
	err   error
}

var (
	variablePattern = regexp.MustCompile(`\$\{([^{}]+)\}`)
	// envPattern matches X, env:X and X:-default.
	envPattern = regexp.MustCompile(`^(?:env:([^:]+)|([A-Za-z_]\w*))(:-.*)?$`)
	// editorsOwn matches the variables that only a running editor can answer.
	editorsOwn = regexp.MustCompile(`^(command|config|workspaceFolder):`)
)

// setting returns a value of the file as an upstream's setting.
func (v *variables) setting(text string) string { return v.format(v.expand(text)) }

// literal returns the setting that is exactly text.
func (v *variables) literal(text string) string { return v.format(placeholder.Template{{Text: text}}) }

// reference returns the setting that is an environment variable's value.
func (v *variables) reference(name string) string {
	return v.format(placeholder.Template{v.fromEnv(name, nil)})
}

func (v *variables) format(t placeholder.Template) string {
	setting, ok := t.Format()
	if !ok {
		v.err = errors.New("a value has a backslash inside braces, which the gate cannot pass on as it is: " +
			"put the value in an environment variable")
	}
	return setting
}

// path returns the whole path of a file or folder that the entry names.
func (v *variables) path(text string) string {
	path := v.expand(expandHome(text)).Expand(nil)
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.workspace(), path)
}

func (v *variables) workspace() string {
	here, _ := os.Getwd()
	return cmp.Or(v.file.project, here)
}

// expand reads text once: what a variable yields is never read for variables.
func (v *variables) expand(text string) (t placeholder.Template) {
	if v.file.isTOML {
		return placeholder.Template{{Text: text}}
	}
	done := 0
	for _, at := range variablePattern.FindAllStringSubmatchIndex(text, -1) {
		t = append(t, placeholder.Piece{Text: text[done:at[0]]}, v.lookUp(text[at[2]:at[3]]))
		done = at[1]
	}
	return append(t, placeholder.Piece{Text: text[done:]})
}

// lookUp returns the value of ${expression}.
func (v *variables) lookUp(expression string) placeholder.Piece {
	if value, ok := v.predefined(expression); ok {
		return placeholder.Piece{Text: value}
	}
	if id, ok := strings.CutPrefix(expression, "input:"); ok {
		return v.fromInput(id)
	}
	asWritten := placeholder.Piece{Text: "${" + expression + "}"}
	if editorsOwn.MatchString(expression) {
		v.err = fmt.Errorf("only the editor knows %s: write the value itself", asWritten.Text)
	}
	match := envPattern.FindStringSubmatch(expression)
	if match == nil {
		return asWritten // such as a shell's ${1}
	}
	if _, isOwn := v.programsOwn[expression]; isOwn && os.Getenv(expression) == "" {
		return asWritten
	}
	var fallback *scalar
	if text, ok := strings.CutPrefix(match[3], ":-"); ok {
		fallback = new(scalar(text))
	}
	return v.fromEnv(match[1]+match[2], fallback)
}

func (v *variables) predefined(name string) (value string, ok bool) {
	switch name {
	case "userHome":
		return home(), home() != ""
	case "workspaceFolder", "workspaceRoot", "cwd":
		return v.workspace(), true
	case "workspaceFolderBasename":
		return filepath.Base(v.workspace()), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	}
	return "", false
}

// fromInput takes ${input:api-key} from INPUT_API_KEY, since nobody is there to be asked.
func (v *variables) fromInput(id string) placeholder.Piece {
	var fallback *scalar
	for _, in := range v.file.inputs {
		if in.ID == id {
			fallback = in.Default
		}
	}
	return v.fromEnv(VariableName("input", id), fallback)
}

// fromEnv returns an environment variable. fallback may be nil.
func (v *variables) fromEnv(name string, fallback *scalar) placeholder.Piece {
	value, isSet := os.LookupEnv(name)
	switch {
	case strings.TrimSpace(value) != "":
		return placeholder.Piece{Name: "env." + name, Text: value}
	case fallback != nil:
		return placeholder.Piece{Text: string(*fallback)}
	case isSet:
		return placeholder.Piece{Text: value} // {env.*} refuses a blank value
	}
	if !slices.Contains(v.unset, name) {
		v.unset = append(v.unset, name)
	}
	return placeholder.Piece{}
}
