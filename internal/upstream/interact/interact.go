// Package interact lets work that answers a request notify its client and ask
// it questions, in the same way whichever era the client speaks. Older clients
// get a question as a request on the call's stream. Modern ones get it as a
// multi-round-trip result, and the work waits until they come back.
package interact

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// AnswerTimeout is how long a question waits for its answer.
const AnswerTimeout = 5 * time.Minute

// Job is the work that answers a request. A *wire.Error is sent as the response.
type Job func(ctx context.Context, client upstream.Client) (result []byte, err error)

var (
	// ErrGone says that the request had ended before its client could be asked.
	ErrGone = errors.New("the request has ended")
	// ErrUnanswered says that the client did not answer within AnswerTimeout.
	ErrUnanswered = errors.New("the client did not answer in time")
)

// CannotAsk is the error for a question that a client cannot be asked.
func CannotAsk(method string) *wire.Error {
	return wire.Errorf(http.StatusOK, wire.CodeMethodNotFound, "No client can be asked for %.100s here.", method)
}

// capabilityFor maps the questions to the capability that a client must declare for each.
var capabilityFor = map[string]string{
	"elicitation/create":     "elicitation",
	"sampling/createMessage": "sampling",
	"roots/list":             "roots",
}

// CanAnswer reports whether a client with these capabilities takes a question.
func CanAnswer(capabilities []byte, method string) bool {
	name, known := capabilityFor[method]
	value := rawjson.Get(capabilities, name)
	return known && len(value) > 0 && value[0] == '{'
}

// CanAnswerAny reports whether a client with these capabilities takes any question.
func CanAnswerAny(capabilities []byte) bool {
	if len(capabilities) <= len("{}") {
		return false
	}
	for method := range capabilityFor {
		if CanAnswer(capabilities, method) {
			return true
		}
	}
	return false
}

// MayAskForInput reports whether a method's work may stop to ask a question.
func MayAskForInput(method string) bool {
	return method == wire.ToolsCall || method == wire.PromptsGet || method == "resources/read"
}

// Respond returns the response to a server's question, from what Ask returned.
func Respond(id, result []byte, err error) []byte {
	if err == nil {
		return wire.Result(id, result)
	}
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok {
		refusal = &wire.Error{Code: wire.CodeInternal, Message: err.Error()}
	}
	return refusal.Response(id)
}

// Accepted is the head of the answer to a notification or a response.
var Accepted = upstream.Head{Status: http.StatusAccepted}
