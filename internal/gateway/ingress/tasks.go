package ingress

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// An upstream sees one account for all callers, so it cannot keep their tasks
// apart. The gate signs each task id for the caller who is given it, as it does
// a session id, and takes no id without that signature.

const (
	taskID      = "taskId"
	taskIDs     = "taskIds"
	relatedTask = wire.MetaRelatedTask
)

// taskSigner signs and checks the task ids of one caller at one endpoint.
type taskSigner struct {
	endpoint *Endpoint
	req      *upstream.Request
}

// scope differs from that of any session, since a path has no #.
func (s taskSigner) scope() string { return s.endpoint.Path + "#task" }

// seal takes and returns a JSON string. Any other value is left alone.
func (s taskSigner) seal(value []byte) []byte {
	id, ok := rawjson.String(value)
	if !ok {
		return value
	}
	return rawjson.Quote(s.endpoint.Sessions.seal(s.scope(), s.req.Caller, session{id: id}))
}

// open undoes seal. It returns nil for an id that was not given to this caller.
func (s taskSigner) open(value []byte) []byte {
	sealed, _ := rawjson.String(value)
	opened, ok := s.endpoint.Sessions.open(s.scope(), s.req.Caller, sealed)
	if !ok {
		return nil
	}
	return rawjson.Quote(opened.id)
}

func isTaskMethod(method string) bool { return strings.HasPrefix(method, "tasks/") }

// openRequest gives the request's message the upstream's own task ids.
func (s taskSigner) openRequest() *wire.Error {
	m := s.req.Message
	if m == nil {
		return nil
	}
	raw, refusal := s.openMessage(m)
	if refusal != nil || raw == nil {
		return refusal
	}
	opened, refusal := wire.Parse(raw)
	if refusal == nil {
		s.req.Message = opened
	}
	return refusal
}

// openMessage returns nil for a message that needs no change.
func (s taskSigner) openMessage(m *wire.Message) (raw []byte, refusal *wire.Error) {
	if m.Method == "" {
		return s.openResponse(m.Raw), nil
	}
	params := m.Params
	if m.NamesTask {
		params = rawjson.Set(params, rawjson.M("_meta", s.openRelated(m.Meta)))
	}
	switch {
	case isTaskMethod(m.Method):
		params, refusal = s.openTask(params)
	case m.Method == wire.Listen:
		params = s.openSubscription(params)
	}
	if refusal != nil || bytes.Equal(params, m.Params) {
		return nil, refusal
	}
	return rawjson.Set(m.Raw, rawjson.M("params", params)), nil
}

// member returns the value of a member, and whether any parser could find one of that name.
func member(object []byte, name string) (value []byte, named bool) {
	for _, m := range rawjson.Members(object) {
		if m.Name == name {
			value = m.Value
		}
		named = named || rawjson.Resembles([]byte(m.Name), name)
	}
	return value, named
}

// replace sets a member, and removes all that a parser could take for it.
func replace(object []byte, name string, value []byte) []byte {
	others := slices.DeleteFunc(rawjson.Members(object), func(m rawjson.Member) bool {
		return rawjson.Resembles([]byte(m.Name), name)
	})
	return rawjson.Object(append(others, rawjson.M(name, value))...)
}

// openRelated returns a _meta that names the caller's own task, or none.
func (s taskSigner) openRelated(meta []byte) []byte {
	related := rawjson.Get(meta, relatedTask)
	id := s.open(rawjson.Get(related, taskID))
	if id == nil {
		return replace(meta, relatedTask, nil)
	}
	return replace(meta, relatedTask, replace(related, taskID, id))
}

// openResponse leaves alone an id that the gate did not sign: a client can have tasks of its own.
func (s taskSigner) openResponse(response []byte) []byte {
	path := []string{"result", "_meta", relatedTask}
	id := s.open(rawjson.Get(response, append(path, taskID)...))
	if id == nil {
		return nil
	}
	return rawjson.SetIn(response, path, rawjson.M(taskID, id))
}

func (s taskSigner) openTask(params []byte) ([]byte, *wire.Error) {
	sealed := rawjson.Get(params, taskID)
	if sealed == nil {
		return params, nil
	}
	id := s.open(sealed)
	if id == nil {
		return nil, wire.Errorf(http.StatusOK, wire.CodeInvalidParams,
			"Task not found: no task with this id was given to you. Nothing was sent to the server.")
	}
	return rawjson.Set(params, rawjson.M(taskID, id)), nil
}

// openSubscription drops others' tasks, which the acknowledgement then leaves out.
func (s taskSigner) openSubscription(params []byte) []byte {
	const name = "notifications"
	filter, hasFilter := member(params, name)
	if hasFilter {
		params = replace(params, name, filter)
	}
	sealed, named := member(filter, taskIDs)
	if !named {
		return params
	}
	var ids [][]byte
	for _, value := range rawjson.Elements(sealed) {
		if id := s.open(value); id != nil {
			ids = append(ids, id)
		}
	}
	return rawjson.Set(params, rawjson.M(name, replace(filter, taskIDs, rawjson.Array(ids...))))
}
