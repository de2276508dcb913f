package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// linger is how long a stream may stay open after its response. Most close at
// once, which keeps the connection for the next request.
const linger = 200 * time.Millisecond

// MaxMessage bounds a message that cannot stream, because it must be read or
// changed on its way: one on a shared connection, or between protocol eras.
const MaxMessage = 256 << 20

// ErrNoResponse is the cause of a Failure when an answer ends with no response in it.
var ErrNoResponse = PublicError("its answer ended before the response")

// MessageSink is a sink that hands on whole messages.
type MessageSink struct {
	// Head is the head of the answer, once it has started.
	Head Head
	// LastEventID is the id of the last event that had one.
	LastEventID string
	// Started is told of the head. Optional.
	Started func()
	// Each gets every message. Its bytes are valid only during the call.
	Each func(message sse.Part, facts *wire.Summary) error

	limit int // default: MaxMessage
	sieve wire.Collector
}

// Start implements Sink.
func (w *MessageSink) Start(h Head) error {
	w.Head, w.sieve = h, wire.Collector{All: true, Limit: cmp.Or(w.limit, MaxMessage)}
	if w.Started != nil {
		w.Started()
	}
	return nil
}

// Write implements Sink.
func (w *MessageSink) Write(p sse.Part) error {
	p, ok, err := w.sieve.Take(p)
	if !ok {
		return err
	}
	defer w.sieve.Release()
	if id, found := p.Field("id"); found {
		w.LastEventID = string(id)
	}
	if len(p.Data) == 0 {
		return nil
	}
	return w.Each(p, w.sieve.Summary())
}

// Flush implements Sink.
func (*MessageSink) Flush() error { return nil }

// RoundTrip sends a request, and calls use with its successful response. An error
// response comes back as a *wire.Error. other, which may be nil, gets the
// messages before the response. Their bytes are valid only during each call.
func RoundTrip(ctx context.Context, up Upstream, req *Request, other func(message []byte, facts *wire.Summary) error, use func(head Head, response []byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answered bool
	var outcome error
	sink := new(MessageSink)
	if req.Method() == wire.ToolsList {
		sink.limit = wire.MaxList
	}
	sink.Each = func(p sse.Part, facts *wire.Summary) error {
		message := p.Data
		if !answered && facts.Method != "" && other != nil {
			return other(message, facts)
		}
		if answered || !facts.Response() {
			return nil
		}
		answered = true
		if sink.Head.Stream {
			time.AfterFunc(linger, cancel)
		}
		if facts.Result {
			outcome = use(sink.Head, message)
		} else if refusal := wire.ErrorOf(sink.Head.Status, bytes.Clone(message)); refusal != nil {
			outcome = refusal
		} else {
			outcome = errors.New("it answered with an error that has no code")
		}
		return nil
	}
	switch err := up.Send(ctx, req, sink); {
	case answered:
		return outcome
	case err != nil:
		return err
	case sink.Head.Status >= http.StatusBadRequest:
		return wire.Errorf(sink.Head.Status, wire.CodeRefused, "The upstream answered HTTP %d %s.", sink.Head.Status, http.StatusText(sink.Head.Status))
	}
	return &retrypolicy.Failure{Err: ErrNoResponse}
}

// Discard returns a sink that keeps only the head.
func Discard() *MessageSink {
	return &MessageSink{Each: func(sse.Part, *wire.Summary) error { return nil }}
}
