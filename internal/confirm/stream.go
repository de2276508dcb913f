package confirm

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/converse"
	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/sse"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
)

const (
	questionPrefix = "reach-confirm-"
	// The response may reach another replica, so the call looks for it in the store.
	pollEvery = 100 * time.Millisecond
	// pollsPerKeepAlive keeps proxies from cutting the stream while a person thinks.
	pollsPerKeepAlive = 200
)

// onStream asks an older client by a request on the call's own stream, and waits.
func (r *Rule) onStream(ctx context.Context, req *upstream.Request, sink upstream.Sink, c call) (upstream.Sink, error) {
	id := questionPrefix + rand.Text()
	ctx, done := r.waiting.watch(ctx, req)
	defer done()
	send := func(p sse.Part) error { return cmp.Or(sink.Write(p), sink.Flush()) }
	if err := sink.Start(upstream.Head{Status: http.StatusOK, Stream: true}); err != nil {
		return nil, err
	}
	err := send(sse.Message(wire.Request(rawjson.Quote(id), "elicitation/create", c.elicitation())))
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for polls := 1; err == nil && time.Since(c.Asked) < converse.Patience; polls++ {
		select {
		case <-poll.C:
		case <-ctx.Done():
			_ = send(sse.Message(wire.Cancellation(rawjson.Quote(id))))
			return nil, refused(req, "The call was cancelled while it waited for approval.")
		}
		switch a, found, err := r.answers.Take(ctx, r.id("question", c.Caller, id)); {
		case err != nil:
			return nil, err
		case found && a.Approved:
			return continued{sink}, nil
		case found:
			return nil, declined(req)
		}
		if polls%pollsPerKeepAlive == 0 {
			err = send(sse.KeepAlive)
		}
	}
	if err != nil {
		return nil, err
	}
	_ = send(sse.Message(wire.Cancellation(rawjson.Quote(id))))
	return nil, refused(req, "Nobody approved the call within %d minutes.", int(converse.Patience.Minutes()))
}

// waiting is the calls that wait on this replica, so that one which its client
// cancels is not sent on a late approval. The zero value is ready to use.
type waiting struct{ calls sync.Map }

type callKey struct{ caller, session, id string }

func (w *waiting) watch(ctx context.Context, req *upstream.Request) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	key := callKey{req.Caller.ID, req.Session, string(req.Message.ID)}
	w.calls.Store(key, &cancel)
	return ctx, func() {
		w.calls.CompareAndDelete(key, &cancel)
		cancel()
	}
}

func (w *waiting) cancel(req *upstream.Request) {
	found, _ := w.calls.Load(callKey{req.Caller.ID, req.Session, string(rawjson.Get(req.Message.Params, "requestId"))})
	if cancel, ok := found.(*context.CancelFunc); ok {
		(*cancel)()
	}
}

// Deliver sees an older client's responses and notifications, and reports
// whether one was the answer to a question of the gate's.
func (r *Rule) Deliver(ctx context.Context, req *upstream.Request) (bool, error) {
	if req.Method() == wire.Cancelled {
		r.waiting.cancel(req)
	}
	id, _ := rawjson.String(req.Message.ID)
	if !strings.HasPrefix(id, questionPrefix) {
		return false, nil
	}
	approved := accepted(rawjson.Get(req.Message.Raw, "result"))
	if err := r.answers.Put(ctx, r.id("question", req.Caller.ID, id), req.Caller.ID, answer{approved}, time.Now().Add(time.Minute)); err != nil {
		r.log.Error("an approval cannot be recorded", "error", err.Error())
		return true, wire.Errorf(http.StatusServiceUnavailable, wire.CodeInternal, "The gate cannot record the answer at the moment.")
	}
	return true, nil
}

// continued takes the upstream's answer on a stream that has begun.
type continued struct{ upstream.Sink }

func (continued) Start(head upstream.Head) error {
	if head.Status >= http.StatusMultipleChoices {
		return wire.Errorf(head.Status, wire.CodeInternal, "The call was approved, but the upstream turned it away with HTTP %d %s.", head.Status, http.StatusText(head.Status))
	}
	return nil
}
