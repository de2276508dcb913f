package wire

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// Error codes of JSON-RPC and MCP.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
	CodeRefused        = -32000 // left to implementations
	CodeNoResource     = -32002 // before 2026-07-28, which uses CodeInvalidParams
	CodeHeaderMismatch = -32020
	CodeNoCapability   = -32021
	CodeBadVersion     = -32022
)

// Error is a JSON-RPC error, and the HTTP status that carries it.
type Error struct {
	Status  int
	Code    int
	Message string
	Data    []byte
	// Result, if set, is sent in place of the error; see [ToolError].
	Result []byte
	// Header goes with it over HTTP.
	Header http.Header
}

// Errorf makes an Error.
func Errorf(status, code int, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// ErrorOf returns the error in a response, or nil if it has none.
func ErrorOf(status int, response []byte) *Error {
	failure := rawjson.Get(response, "error")
	code, err := strconv.Atoi(string(rawjson.Get(failure, "code")))
	if err != nil {
		return nil
	}
	return &Error{Status: status, Code: code, Message: rawjson.Text(failure, "message"), Data: rawjson.Get(failure, "data")}
}

func (e *Error) Error() string { return e.Message }

// Response returns the error as the answer to the request with that id, which may be nil.
func (e *Error) Response(id []byte) []byte {
	if e.Result != nil {
		return Result(id, e.Result)
	}
	return envelope(id, rawjson.M("error", rawjson.Object(
		rawjson.M("code", rawjson.Int(int64(e.Code))),
		rawjson.M("message", rawjson.Quote(e.Message)),
		rawjson.M("data", e.Data),
	)))
}

func envelope(id []byte, body ...rawjson.Member) []byte {
	return rawjson.Object(append([]rawjson.Member{rawjson.M("jsonrpc", []byte(`"2.0"`)), rawjson.M("id", id)}, body...)...)
}

// Result returns a successful response.
func Result(id, result []byte) []byte { return envelope(id, rawjson.M("result", result)) }

// Request returns a request, or with no id a notification.
func Request(id []byte, method string, params []byte) []byte {
	return envelope(id, rawjson.M("method", rawjson.Quote(method)), rawjson.M("params", params))
}

// NewID returns a request id that no client can be using.
func NewID() []byte { return rawjson.Quote("reach-" + rand.Text()) }

// Meta returns a request's _meta with what a modern one must have.
func Meta(meta []byte, version string, capabilities, clientInfo []byte) []byte {
	return rawjson.Set(meta, rawjson.M(MetaVersion, rawjson.Quote(version)), rawjson.M(MetaCapabilities, capabilities), rawjson.M(MetaClientInfo, clientInfo))
}

// StatusOf returns the HTTP status of a server's error.
func StatusOf(code int, modern bool) int {
	switch {
	case !modern:
	case code == CodeMethodNotFound:
		return http.StatusNotFound
	case code == CodeHeaderMismatch, code == CodeNoCapability, code == CodeBadVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// Complete is the member that marks a modern result as final.
var Complete = rawjson.M("resultType", []byte(`"complete"`))

// TextContent returns a content block of text.
func TextContent(text string) []byte {
	return rawjson.Object(rawjson.M("type", []byte(`"text"`)), rawjson.M("text", rawjson.Quote(text)))
}

// ToolError returns an error that is sent as the result of a call that failed.
// Unlike a JSON-RPC error, clients show that to the model.
func ToolError(text string, modern bool) *Error {
	return &Error{Status: http.StatusOK, Code: CodeRefused, Message: text, Result: ToolResult(modern,
		rawjson.M("content", rawjson.Array(TextContent(text))), rawjson.M("isError", rawjson.Bool(true)))}
}

// ToolResult returns the final result of a call, in the form of its era.
func ToolResult(modern bool, members ...rawjson.Member) []byte {
	if modern {
		members = append(members, Complete)
	}
	return rawjson.Object(members...)
}

// WithSubscription returns a notification marked as that of a subscription, or
// with a nil id as that of none.
func WithSubscription(notification, id []byte) []byte {
	return rawjson.SetIn(notification, []string{"params", "_meta"}, rawjson.M(MetaSubscription, id))
}

// Self is how the gate introduces itself, where it has nobody else to introduce.
var Self = []byte(`{"name":"caddy-reach","version":"1"}`)

// InitializeParams returns the params of initialize.
func InitializeParams(version string, capabilities, clientInfo []byte) []byte {
	return rawjson.Object(rawjson.M("protocolVersion", rawjson.Quote(version)), rawjson.M("capabilities", capabilities), rawjson.M("clientInfo", clientInfo))
}

// InputRequired returns the result that asks a modern client for another round trip.
func InputRequired(inputRequests, requestState []byte) []byte {
	return rawjson.Object(rawjson.M("resultType", []byte(`"input_required"`)), rawjson.M("inputRequests", inputRequests), rawjson.M("requestState", requestState))
}

// InputRequest returns one member's value in inputRequests.
func InputRequest(method string, params []byte) []byte {
	return rawjson.Object(rawjson.M("method", rawjson.Quote(method)), rawjson.M("params", params))
}

// Cancellation returns the notification that withdraws a request.
func Cancellation(id []byte) []byte {
	return Request(nil, Cancelled, rawjson.Object(rawjson.M("requestId", id)))
}

// Elicits reports whether a client with these capabilities can put a form to a
// person. One that names no mode has forms.
func Elicits(capabilities []byte) bool {
	modes := rawjson.Get(capabilities, "elicitation")
	return len(modes) > 0 && modes[0] == '{' && (rawjson.Get(modes, "form") != nil || rawjson.Get(modes, "url") == nil)
}
