package artifact

import (
	"regexp"
	"strings"

	"github.com/caddy-reach/caddy-reach/policy"
)

// Route says how a call of a tool becomes an HTTP request.
type Route struct {
	// Tool is empty for an operation that has none, and Skipped then says why.
	// Such a route is kept so that no other tool's arguments can lead to it.
	Tool    string `json:"tool,omitempty"`
	Skipped string `json:"skipped,omitempty"`

	Method string `json:"method"`
	// Path is the document's template. It may end in a query or a fragment.
	Path  string       `json:"path"`
	Level policy.Level `json:"level"`
	// Server is the URL that Path follows. It is relative if the document does not say where.
	Server string  `json:"server,omitempty"`
	Params []Param `json:"params,omitempty"`
	Body   *Body   `json:"body,omitempty"`
	Accept string  `json:"accept,omitempty"`
	// Scopes lists sets of scopes. A credential needs every scope of one set. If there are none, any credential fits.
	Scopes [][]string `json:"scopes,omitempty"`
	// Updates has the fields that an update can change. It is empty for other operations.
	Updates []string `json:"updates,omitempty"`

	// Definition is the tool, once the build has been opened.
	Definition []byte `json:"-"`
}

// AnyMethod is the Method of a path whose operations could not be read.
const AnyMethod = "*"

// Deprecated is the value of Skipped for an operation that the document marks as deprecated.
const Deprecated = "deprecated"

// Where a parameter goes.
const (
	InPath   = "path"
	InQuery  = "query"
	InHeader = "header"
	InCookie = "cookie"
)

// Param is a parameter, or a field of a form.
type Param struct {
	// Arg is the tool's argument. It is empty for a credential, which only the operator gives.
	Arg  string `json:"arg,omitempty"`
	Name string `json:"name"`
	In   string `json:"in,omitempty"`
	// Style and Explode are OpenAPI's. The style "json" writes the value as JSON.
	Style   string `json:"style,omitempty"`
	Explode bool   `json:"explode,omitzero"`
	// Slashes says that a path value may span segments.
	Slashes bool `json:"slashes,omitzero"`
	// Type is the only JSON type that fits, if there is one, and Items that of an array's elements.
	Type  string `json:"type,omitempty"`
	Items string `json:"items,omitempty"`
	// File says that a multipart field holds files. MediaType is that of a field's part.
	File      bool   `json:"file,omitzero"`
	MediaType string `json:"media_type,omitempty"`
}

// StyleJSON is the Style of a value that is sent as JSON.
const StyleJSON = "json"

// BodyArg is the argument that holds the payload.
const BodyArg = "body"

// Encoding is how a payload is written.
type Encoding string

// The encodings. The argument of a Binary one is base64.
const (
	JSON      Encoding = "json"
	Form      Encoding = "form"
	Multipart Encoding = "multipart"
	Text      Encoding = "text"
	Binary    Encoding = "binary"
)

// Body is an operation's payload.
type Body struct {
	Encoding Encoding `json:"encoding"`
	// MediaTypes has the default first. With several, the argument TypeArg chooses.
	MediaTypes []string `json:"media_types"`
	TypeArg    string   `json:"type_arg,omitempty"`
	// Type is the only JSON type that fits, if there is one.
	Type string `json:"type,omitempty"`
	// Fields are those that a form declares.
	Fields []Param `json:"fields,omitempty"`
}

// IsJSON reports whether a media type, in lower case and with no parameters, is JSON.
func IsJSON(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// IsText reports whether a media type, in lower case and with no parameters, is any kind of text.
func IsText(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") ||
		strings.HasSuffix(mediaType, "json") ||
		strings.HasSuffix(mediaType, "xml") ||
		strings.HasSuffix(mediaType, "yaml") ||
		strings.HasSuffix(mediaType, "javascript")
}

// Variable matches a variable of a path or server template.
var Variable = regexp.MustCompile(`\{[^{}/]+\}`)

// VariableName returns the parameter that a match of Variable names, and whether
// it is marked as spanning segments, as in {+name}, {name+} or {*name}.
func VariableName(variable string) (name string, spans bool) {
	inner := variable[1 : len(variable)-1]
	name = strings.Trim(inner, "+*")
	return name, name != inner
}

var overridePattern = regexp.MustCompile(`(?i)^(?:` +
	`[^a-z0-9]+method|` + // _method
	`[^a-z0-9]*(?:x.)?(?:http.?)?method.?override|` + // X-HTTP-Method-Override
	`[^a-z0-9]+http.?method|` + // _HttpMethod
	`x.http.method` + // X-HTTP-Method
	`)(?:[\[\x00].*)?$`)

// OverridesMethod reports whether some framework takes a parameter or header of
// this name for the request's method.
func OverridesMethod(name string) bool {
	return len(name) > len("method") && overridePattern.MatchString(name)
}
