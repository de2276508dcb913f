package wire

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// MCP's HTTP headers, in the form that net/http keys them.
const (
	HeaderVersion     = "Mcp-Protocol-Version"
	HeaderSession     = "Mcp-Session-Id"
	HeaderMethod      = "Mcp-Method"
	HeaderName        = "Mcp-Name"
	HeaderParamPrefix = "Mcp-Param-"
	HeaderLastEvent   = "Last-Event-Id"
)

// Header is h.Get for a name that is in canonical form already, which on the
// path of every request is worth not checking.
func Header(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

const encodedPrefix, encodedSuffix = "=?base64?", "?="

// EncodeHeader returns text in a form that is safe as a header's value.
func EncodeHeader(text string) string {
	_, looksEncoded := encodedBody(text)
	if !looksEncoded && plainASCII(text) && strings.Trim(text, " \t") == text {
		return text
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(text)) + encodedSuffix
}

// DecodeHeader undoes EncodeHeader.
func DecodeHeader(value string) (string, bool) {
	body, encoded := encodedBody(value)
	if !encoded {
		return value, plainASCII(value)
	}
	text, err := base64.StdEncoding.Strict().DecodeString(body)
	return string(text), err == nil
}

func encodedBody(value string) (string, bool) {
	rest, ok := strings.CutPrefix(value, encodedPrefix)
	if !ok {
		return "", false
	}
	return strings.CutSuffix(rest, encodedSuffix)
}

func plainASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' })
}

func mismatch(format string, args ...any) *Error {
	return Errorf(http.StatusBadRequest, CodeHeaderMismatch, "Header mismatch: "+format, args...)
}

// CheckHeaders refuses a message whose headers disagree with its body, or lack
// what its revision requires.
func CheckHeaders(h http.Header, m *Message) *Error {
	version := h[HeaderVersion]
	differs := m.Version != "" && Header(h, HeaderVersion) != m.Version
	if len(version) > 1 || differs {
		return mismatch("MCP-Protocol-Version must be sent once, and equal the version in the body's _meta.")
	}
	required := m.IsRequest() && m.Version >= Modern
	if err := checkMirror(h, HeaderMethod, m.Method, required); err != nil {
		return err
	}
	if m.Name == "" && m.Method != ToolsCall {
		return nil
	}
	return checkMirror(h, HeaderName, m.Name, required && !strings.HasPrefix(m.Method, "tasks/"))
}

// checkMirror refuses a header that differs from the value in the body that it mirrors.
func checkMirror(h http.Header, header, want string, required bool) *Error {
	values := h[header]
	if len(values) == 0 {
		if required {
			return mismatch("%s is missing.", header)
		}
		return nil
	}
	got, ok := DecodeHeader(values[0])
	if !ok || got != want || len(values) > 1 {
		return mismatch("%s is %.100q, but the body says %.100q.", header, strings.Join(values, ", "), want)
	}
	return nil
}
