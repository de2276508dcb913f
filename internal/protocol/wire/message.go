// Package wire reads and writes MCP's JSON-RPC messages and the HTTP headers
// that mirror them.
package wire

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// Modern is the first stateless revision of the protocol. Revisions are dates,
// and compare as text.
const Modern = "2026-07-28"

// Legacy lists the revisions that begin with initialize, newest first.
var Legacy = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// The keys of a modern request's _meta.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
)

// MetaRelatedTask is the key of _meta that names the task to which a message belongs.
const MetaRelatedTask = "io.modelcontextprotocol/related-task"

// The keys of a modern server's _meta.
const (
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// The methods that the gate treats specially.
const (
	ToolsCall    = "tools/call"
	ToolsList    = "tools/list"
	ToolsChanged = "notifications/tools/list_changed"
	Listen       = "subscriptions/listen"
	Acknowledged = "notifications/subscriptions/acknowledged"
	Initialize   = "initialize"
	Initialized  = "notifications/initialized"
	Discover     = "server/discover"
	Cancelled    = "notifications/cancelled"
)

// Message is one message from a client. Its byte slices point into Raw, and
// are nil for what is absent.
type Message struct {
	Raw    []byte
	ID     []byte
	Method string // empty in a response
	Params []byte
	Meta   []byte // of the params

	// Name is what Mcp-Name mirrors: a tool's or prompt's name, a resource's
	// URI or a task's id.
	Name      string
	Arguments []byte
	Cursor    []byte

	// NamesTask is true if Meta has a member MetaRelatedTask.
	NamesTask bool

	// RequestState and InputResponses continue a multi-round-trip request.
	RequestState, InputResponses []byte

	// Version, Capabilities and ClientInfo come from a modern request's _meta.
	Version                  string
	Capabilities, ClientInfo []byte
}

// IsRequest reports whether the message expects an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

var (
	envelopeNames = []string{"jsonrpc", "id", "method", "params", "result", "error"}
	paramNames    = []string{"name", "arguments", "_meta", "uri", "taskId", "cursor", "requestState", "inputResponses"}
	metaNames     = []string{MetaVersion, MetaCapabilities, MetaClientInfo, MetaRelatedTask}
)

// parser holds the members that are checked once the whole message is read.
type parser struct {
	*Message
	jsonrpc, method, result, failure []byte
	name, uri, taskID, version       []byte
}

// Parse reads a client's message in one pass. It refuses batches, and whatever
// two JSON parsers could read differently, so that the upstream acts on the
// very request that was decided. On an error the message still has its ID, if
// that was read.
func Parse(raw []byte) (*Message, *Error) {
	p := parser{Message: &Message{Raw: raw}}
	err := rawjson.ReadStrict(raw, p.envelope)
	if err == nil {
		err = p.check()
	}
	if !validID(p.ID) {
		p.ID = nil
	}
	if err == nil {
		return p.Message, nil
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		return p.Message, refusal
	}
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		name := syntax.JSONPointer.LastToken()
		err = &rawjson.AmbiguousError{Name: name, Twin: name}
	case isSyntax || errors.Is(err, io.ErrUnexpectedEOF):
		return p.Message, Errorf(http.StatusBadRequest, CodeParse, "The body is not valid JSON: %.200s.", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return p.Message, invalid("The request is refused: %.200s.", err.Error())
}

func invalid(format string, args ...any) *Error {
	return Errorf(http.StatusBadRequest, CodeInvalidRequest, format, args...)
}

func (p *parser) envelope(r *rawjson.Reader) error {
	if r.Kind() == '[' {
		return invalid("Batches are not accepted: send each message in a request of its own.")
	}
	return r.Object(envelopeNames, func(name string) (err error) {
		switch name {
		case "jsonrpc":
			p.jsonrpc, err = r.Value()
		case "id":
			p.ID, err = r.Value()
		case "method":
			p.method, err = r.Value()
		case "result":
			p.result, err = r.Value()
		case "error":
			p.failure, err = r.Value()
		default:
			err = p.params(r)
		}
		return err
	})
}

func (p *parser) params(r *rawjson.Reader) error {
	if r.Kind() != '{' {
		v, err := r.Value()
		if err == nil && string(v) != "null" {
			return Errorf(http.StatusBadRequest, CodeInvalidParams, "params must be an object.")
		}
		return err
	}
	start := r.Offset()
	err := r.Object(paramNames, func(name string) (err error) {
		switch name {
		case "name":
			p.name, err = r.Value()
		case "arguments":
			p.Arguments, err = r.Value()
		case "uri":
			p.uri, err = r.Value()
		case "taskId":
			p.taskID, err = r.Value()
		case "cursor":
			p.Cursor, err = r.Value()
		case "requestState":
			p.RequestState, err = r.Value()
		case "inputResponses":
			p.InputResponses, err = r.Value()
		default:
			at := r.Offset()
			if err = p.meta(r); err == nil {
				p.Meta = r.Since(at)
			}
		}
		return err
	})
	if err == nil {
		p.Params = r.Since(start)
	}
	return err
}

func (p *parser) meta(r *rawjson.Reader) error {
	if r.Kind() != '{' {
		_, err := r.Value()
		return err
	}
	return r.Object(metaNames, func(name string) (err error) {
		switch name {
		case MetaVersion:
			p.version, err = r.Value()
		case MetaCapabilities:
			p.Capabilities, err = r.Value()
		case MetaRelatedTask:
			p.NamesTask = true
			_, err = r.Value()
		default:
			p.ClientInfo, err = r.Value()
		}
		return err
	})
}

func (p *parser) check() error {
	if jsonrpc, _ := rawjson.String(p.jsonrpc); jsonrpc != "2.0" {
		return invalid(`jsonrpc must be "2.0".`)
	}
	if p.method == nil {
		if (p.result == nil) == (p.failure == nil) || p.Params != nil || p.result != nil && !validID(p.ID) {
			return invalid("A message needs a method, or an id with either a result or an error.")
		}
		return nil
	}
	p.Method, _ = rawjson.String(p.method)
	p.Version, _ = rawjson.String(p.version)
	switch {
	case p.Method == "" || len(p.Method) > 256 || strings.ContainsFunc(p.Method, func(r rune) bool { return r <= ' ' || r > '~' }):
		return invalid("method must be a string of at most 256 printable ASCII characters, with no spaces.")
	case p.result != nil || p.failure != nil:
		return invalid("A message with a method has no result or error.")
	case p.ID != nil && !validID(p.ID):
		return invalid("id must be a string or a number, of at most %d bytes.", maxID)
	case p.ID == nil && !strings.HasPrefix(p.Method, "notifications/"):
		return invalid("%s is a request, and needs an id.", p.Method)
	}
	named := true
	switch p.Method {
	case ToolsCall, "prompts/get":
		p.Name, named = rawjson.String(p.name)
	case "resources/read":
		p.Name, _ = rawjson.String(p.uri)
	case "tasks/get", "tasks/update", "tasks/cancel":
		p.Name, _ = rawjson.String(p.taskID)
	}
	if !named {
		return Errorf(http.StatusBadRequest, CodeInvalidParams, "%s needs params.name, a string.", p.Method)
	}
	if string(p.Cursor) == "null" {
		p.Cursor = nil
	}
	return nil
}

// maxID bounds what a client can have kept with a list, or echoed in an error.
const maxID = 1024

func validID(id []byte) bool {
	return len(id) > 0 && len(id) <= maxID && (id[0] == '"' || id[0] == '-' || '0' <= id[0] && id[0] <= '9')
}
