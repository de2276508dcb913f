package upstream

import (
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// CheckModern returns the refusal of a request that no modern server takes, or nil.
func CheckModern(req *Request) error {
	m := req.Message
	switch {
	case m == nil:
		return &wire.Error{
			Status:  http.StatusMethodNotAllowed,
			Code:    wire.CodeInvalidRequest,
			Message: "Revision " + req.Version + " takes only POST.",
			Header:  http.Header{"Allow": {"POST"}},
		}
	case !m.IsRequest():
		return nil
	case m.Version == "" || len(m.Capabilities) == 0 || m.Capabilities[0] != '{':
		return InvalidParams("The request's _meta needs " + wire.MetaVersion + " and " + wire.MetaCapabilities + ".")
	}
	switch m.Method {
	case wire.Initialize, "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe":
		if m.Version == wire.Modern {
			return MethodNotFound(req)
		}
	}
	return nil
}

// MethodNotFound is the answer to a method that a server does not have.
func MethodNotFound(req *Request) *wire.Error {
	status := wire.StatusOf(wire.CodeMethodNotFound, req.Modern())
	return wire.Errorf(status, wire.CodeMethodNotFound, "Method not found: %s.", req.Method())
}

// InvalidParams is the answer to a request whose params cannot be used.
func InvalidParams(message string) *wire.Error {
	return &wire.Error{Status: http.StatusBadRequest, Code: wire.CodeInvalidParams, Message: message}
}

// PublicError is a cause of a failure that the caller may read. Other causes go
// only to the log, since they can name internal addresses.
type PublicError string

func (e PublicError) Error() string { return string(e) }

// ToolFailure is the error text of an upstream that is itself the tool, such as
// an API. If no retry helps, the caller gets it as the tool's result.
type ToolFailure string

// Error leaves out the text, since that is a result and does not belong in logs.
func (ToolFailure) Error() string { return "the API reported an error" }
