package upstream

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/sse"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// linger is how long a stream may stay open after its response. Most close at
// once, which keeps the connection for the next request.
const linger = 200 * time.Millisecond

// ErrNoResponse is the cause of a Failure when an answer ends with no response in it.
var ErrNoResponse = Said("its answer ended before the response")

// Whole is a sink that hands on whole messages.
type Whole struct {
	// Head is the head of the answer, once it has started.
	Head Head
	// Each gets every message. Its bytes are valid only during the call.
	Each func(message []byte, facts *wire.Facts) error
	// Limit bounds a message. Default: wire.MaxList.
	Limit int

	sieve wire.Sieve
}

// Start implements Sink.
func (w *Whole) Start(h Head) error {
	w.Head, w.sieve = h, wire.Sieve{All: true, Limit: w.Limit}
	return nil
}

// Write implements Sink.
func (w *Whole) Write(p sse.Part) error {
	p, ok, err := w.sieve.Take(p)
	if !ok || len(p.Data) == 0 {
		return err
	}
	defer w.sieve.Release()
	return w.Each(p.Data, w.sieve.Facts())
}

// Flush implements Sink.
func (*Whole) Flush() error { return nil }

// Ask sends a request, and calls use with its successful response. Other
// messages are dropped. An error response comes back as a *wire.Error.
func Ask(ctx context.Context, up Upstream, req *Request, use func(head Head, response []byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var answered bool
	var outcome error
	sink := new(Whole)
	sink.Each = func(message []byte, facts *wire.Facts) error {
		if answered || !facts.Response() {
			return nil
		}
		answered = true
		if sink.Head.Stream {
			time.AfterFunc(linger, cancel)
		}
		if facts.Result {
			outcome = use(sink.Head, message)
		} else if refusal := wire.ErrorOf(sink.Head.Status, append([]byte(nil), message...)); refusal != nil {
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
