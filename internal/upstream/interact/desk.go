package interact

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// PendingInput keeps the questions that clients have yet to answer. It is in memory, so
// an answer must come back to the process that asked.
type PendingInput struct {
	// Name goes in what the desk hands to clients, so that it knows its own
	// even once it has forgotten them. Desks on one path need different names.
	Name string

	mu        sync.Mutex
	questions map[string]*question     // by id, for older clients
	parked    map[string]*conversation // by request state, for modern ones
	parkedBy  map[string]int           // how many are each caller's
}

type question struct {
	caller string
	method string
	params []byte
	answer chan answer // holds one
}

type answer struct {
	result []byte
	err    error
}

func newQuestion(req *upstream.Request, method string, params []byte) *question {
	return &question{caller: req.Caller.ID, method: method, params: params, answer: make(chan answer, 1)}
}

func (q *question) wait(ctx context.Context) ([]byte, error) {
	select {
	case a := <-q.answer:
		return a.result, a.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(AnswerTimeout):
		return nil, ErrUnanswered
	}
}

// Run answers a request with a job that can notify and ask the client. For a
// request that resumes an earlier one, that one's job goes on and job is unused.
func (d *PendingInput) Run(ctx context.Context, req *upstream.Request, sink upstream.Sink, job Job) error {
	switch {
	case !req.Modern():
		c := &streamClient{line: line{req: req, sink: sink}, desk: d}
		return c.finish(job(ctx, c))
	case d.Resumes(req):
		return d.resume(ctx, req, sink)
	case MayAskForInput(req.Method()) && CanAnswerAny(req.Message.Capabilities):
		return d.begin(ctx, req, sink, job)
	}
	return Run(ctx, req, sink, job)
}

// Close fails the questions that are open, for when their answers can no longer
// come to this desk. Else their jobs would hold on for all of Patience.
func (d *PendingInput) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.questions {
		q.answer <- answer{err: ErrUnanswered}
	}
	for _, c := range d.parked {
		c.expiry.Stop()
		c.end(ErrUnanswered)
	}
	d.questions, d.parked, d.parkedBy = nil, nil, nil
}

// streamClient asks an older client by a request on the stream.
type streamClient struct {
	line
	desk *PendingInput
}

func (c *streamClient) Ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	d, id, q := c.desk, wire.NewID(), newQuestion(c.req, method, params)
	key, _ := rawjson.String(id)
	d.mu.Lock()
	if d.questions == nil {
		d.questions = map[string]*question{}
	}
	d.questions[key] = q
	d.mu.Unlock()
	if c.Notify(wire.Request(id, method, params)) != nil {
		d.take(key, q.caller)
		return nil, ErrGone
	}
	result, err := q.wait(ctx)
	if d.take(key, q.caller) != nil {
		_ = c.Notify(wire.Cancellation(id)) // if it is still there
	}
	return result, err
}

func (d *PendingInput) take(key, caller string) *question {
	d.mu.Lock()
	defer d.mu.Unlock()
	q := d.questions[key]
	if q == nil || q.caller != caller {
		return nil
	}
	delete(d.questions, key)
	return q
}

// Accepted is the head of the answer to a notification or a response.
var Accepted = upstream.Head{Status: http.StatusAccepted}

// Deliver reports whether a request is an older client's response to one of the
// desk's questions, and if so hands it to the job that asked.
func (d *PendingInput) Deliver(req *upstream.Request) bool {
	m := req.Message
	if m == nil || m.Method != "" {
		return false
	}
	key, _ := rawjson.String(m.ID)
	q := d.take(key, req.Caller.ID)
	if q == nil {
		return false
	}
	if result := rawjson.Get(m.Raw, "result"); result != nil {
		q.answer <- answer{result: result}
	} else if refusal := wire.ErrorOf(http.StatusOK, m.Raw); refusal != nil {
		q.answer <- answer{err: refusal}
	} else {
		q.answer <- answer{err: CannotAsk(q.method)}
	}
	return true
}
