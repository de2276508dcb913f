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
			if name, _ := rawjson.String(value); marks && httpguts.ValidHeaderFieldName(name) {
				params = append(params, HeaderParam{http.CanonicalHeaderKey(HeaderParamPrefix + name), slices.Clone(path)})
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
	// 42.0 and 42 are one integer.
	if n, err := strconv.ParseFloat(string(rawjson.Get(arguments, p.Path...)), 64); err == nil && len(sent) == 1 {
		if got, err := strconv.ParseFloat(sent[0], 64); err == nil && got == n {
			return nil
		}
	}
	return checkMirror(h, p.Header, want, present)
}
