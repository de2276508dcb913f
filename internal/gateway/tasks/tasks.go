// Package tasks rewrites task ids at every place where the protocol has them,
// in both eras. It is how an id is bound to its caller, and to its server.
package tasks

import (
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

const (
	taskID      = "taskId"
	taskIDs     = "taskIds"
	relatedTask = wire.MetaRelatedTask
)

// Codec turns the id of a task into the one that a client gets, and back.
type Codec interface {
	Wrap(id string) string
	// Unwrap reports false for an id that Wrap did not make.
	Unwrap(wrapped string) (id string, ok bool)
}

// NotFound is the answer to a request about a task that is not the caller's.
func NotFound() *wire.Error {
	return wire.Errorf(http.StatusOK, wire.CodeInvalidParams,
		"Task not found: no task with this id was given to you. Nothing was sent to the server.")
}

// rewriter applies a codec to the messages of one request.
type rewriter struct {
	codec Codec
	// method is the request's.
	method string
}

// seal takes and returns a JSON string. Any other value is left alone.
func (s rewriter) seal(value []byte) []byte {
	id, ok := rawjson.String(value)
	if !ok {
		return value
	}
	return rawjson.Quote(s.codec.Wrap(id))
}

// open undoes seal. It returns nil for an id that seal did not make.
func (s rewriter) open(value []byte) []byte {
	wrapped, _ := rawjson.String(value)
	id, ok := s.codec.Unwrap(wrapped)
	if !ok {
		return nil
	}
	return rawjson.Quote(id)
}
