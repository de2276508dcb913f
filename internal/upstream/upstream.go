// Package upstream defines what stands behind the gate: something that takes a
// caller's message and sends messages back to a sink.
package upstream

import (
	"context"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/sse"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Upstream is an MCP server.
type Upstream interface {
	// Send makes one attempt, and returns when the answer has ended. It makes
	// no call to the sink after that, and none at the same time as another.
	//
	// The error is a *retrypolicy.Failure if the server could not be reached or
	// failed, a *wire.Error if the client is to get that, or the sink's own.
	Send(ctx context.Context, req *Request, sink Sink) error
}

// Sink takes an answer.
type Sink interface {
	// Start comes once, before anything else.
	Start(Head) error
	// Write delivers a message, or the next piece of a long one.
	Write(sse.Part) error
	// Flush says that nothing more is at hand for now.
	Flush() error
}

// Head is what precedes the messages of an answer.
type Head struct {
	// Status is the HTTP status that the protocol gives the answer.
	Status int
	// Stream is true if several messages may follow.
	Stream bool
	// Session is the upstream's id for the session, if it names one.
	Session string
	// Header holds any other HTTP headers that the client should get.
	Header http.Header
}

// Op is what a request does.
type Op uint8

// The operations. Only revisions with sessions have the last two.
const (
	Post       Op = iota // delivers a message
	OpenStream           // listens for the server's own messages
	EndSession
)

// Request is a caller's message on its way to the upstream.
type Request struct {
	Op Op
	// Message is nil unless Op is Post.
	Message *wire.Message
	Caller  *policy.Caller

	// Version is the protocol revision that the client names, if it names one.
	Version string
	// Session is the upstream's id for the session.
	Session string
	// Header is the client's HTTP header, to read from; see [Request.HTTPHeader].
	Header http.Header
	// Authorization is the client's credential, where that is to be passed on.
	Authorization string

	// Own is true if the gate made the message, on the caller's behalf.
	Own bool
	// Decision is what let the message through. It has no Class for housekeeping.
	Decision policy.Decision
	// HeaderParams are the called tool's arguments that go in headers too.
	HeaderParams []wire.HeaderParam
}

// Modern reports whether the request is of a stateless revision.
func (r *Request) Modern() bool { return r.Version >= wire.Modern }

// Method returns the method of the message, or "" if it has none.
func (r *Request) Method() string {
	if r.Message == nil {
		return ""
	}
	return r.Message.Method
}

// Listens reports whether the request only waits for the server's own messages.
func (r *Request) Listens() bool { return r.Op == OpenStream || r.Method() == wire.Listen }

// Ask returns a request of the gate's own, from the same caller, in the same
// session and with the same protocol metadata.
func (r *Request) Ask(method string, params ...rawjson.Member) (*Request, error) {
	if from := r.Message; from != nil && from.Version != "" {
		params = append(params, rawjson.M("_meta", rawjson.Object(
			rawjson.M(wire.MetaVersion, rawjson.Quote(from.Version)),
			rawjson.M(wire.MetaCapabilities, from.Capabilities),
			rawjson.M(wire.MetaClientInfo, from.ClientInfo),
		)))
	}
	m, err := wire.Parse(wire.Request(wire.NewID(), method, rawjson.Object(params...)))
	if err != nil {
		return nil, err
	}
	return &Request{
		Message: m, Caller: r.Caller, Own: true,
		Version: r.Version, Session: r.Session, Header: r.Header, Authorization: r.Authorization,
	}, nil
}

// Answer sends a sink one message, as the whole of an answer.
func Answer(sink Sink, head Head, message []byte) error {
	if err := sink.Start(head); err != nil || message == nil {
		return err
	}
	return sink.Write(sse.Part{Data: message})
}

// OK is the head of a single, successful response.
var OK = Head{Status: http.StatusOK}
