package wire

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// HeaderParam is a tool's argument that modern requests mirror in a header.
type HeaderParam struct {
	Header string
	Path   []string
}

// HeaderParams returns the arguments that a tool's definition marks with x-mcp-header.
func HeaderParams(tool []byte) []HeaderParam {
	if !bytes.Contains(tool, []byte("x-mcp-header")) {
		return nil
	}
	var params []HeaderParam
	var schema func(r *rawjson.Reader, path []string) error
	schema = func(r *rawjson.Reader, path []string) error {
		if r.Kind() != '{' {
			_, err := r.Value()
			return err
		}
		return r.Members(func(keyword []byte) error {
			if string(keyword) == "properties" && r.Kind() == '{' {
				return r.Members(func(name []byte) error { return schema(r, append(path, string(name))) })
			}
			marks := string(keyword) == "x-mcp-header" && len(path) > 0
			value, err := r.Value()
			name, _ := rawjson.String(value)
			if marks && httpguts.ValidHeaderFieldName(name) {
				header := http.CanonicalHeaderKey(HeaderParamPrefix + name)
				params = append(params, HeaderParam{Header: header, Path: slices.Clone(path)})
			}
			return err
		})
	}
	_ = rawjson.Read(rawjson.Get(tool, "inputSchema"), func(r *rawjson.Reader) error { return schema(r, nil) })
	return params
}

// Value returns the argument as header text, and whether it has one.
func (p HeaderParam) Value(arguments []byte) (string, bool) {
	value := rawjson.Get(arguments, p.Path...)
	if text, ok := rawjson.String(value); ok {
		return text, true
	}
	return string(value), value != nil && value[0] != 'n' && value[0] != '{' && value[0] != '['
}

// Check refuses a call whose header is missing or differs from the argument.
func (p HeaderParam) Check(h http.Header, arguments []byte) *Error {
	want, present := p.Value(arguments)
	sent := h[p.Header]
	if !present && len(sent) > 0 {
		return mismatch("%s is sent, but the body has no such argument.", p.Header)
	}
	if len(sent) == 1 && sameNumber(sent[0], rawjson.Get(arguments, p.Path...)) {
		return nil
	}
	return checkMirror(h, p.Header, want, present)
}

// sameNumber reports whether a header and a JSON value spell one number, as 42.0 and 42 do.
func sameNumber(header string, value []byte) bool {
	want, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return false
	}
	got, err := strconv.ParseFloat(header, 64)
	return err == nil && got == want
}
