package interact

import (
	"bytes"
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

const (
	// These bound the jobs that wait for modern clients.
	maxParked, maxParkedPerCaller = 10_000, 1000
	// gathering lets questions that are asked together go in one round, since clients allow few.
	gathering = 5 * time.Millisecond
)

// conversation is a job that may span several requests of a modern client.
type conversation struct {
	first  *upstream.Request
	cancel context.CancelFunc
	asked  chan struct{} // holds one
	done   chan struct{}
	answer // the job's, once done is closed
	expiry *time.Timer

	mu    sync.Mutex
	line  *line // nil between requests
	open  map[string]*question
	count int
	ended bool
}

func (c *conversation) Notify(message []byte) error {
	c.mu.Lock()
	l := c.line
	c.mu.Unlock()
	if l == nil {
		return nil
	}
	if l.req != c.first && rawjson.Text(message, "method") == "notifications/progress" {
		// The job knows only the first request's token, which ended with that request.
		token := rawjson.Get(l.req.Message.Meta, "progressToken")
		if token == nil {
			return nil
		}
		message = rawjson.SetIn(message, []string{"params"}, rawjson.M("progressToken", token))
	}
	_ = l.Notify(message) // if the client has left, its request's context says so
	return nil
}

func (c *conversation) Ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	if !CanAnswer(c.first.Message.Capabilities, method) {
		return nil, CannotAsk(method)
	}
	q := newQuestion(c.first, method, bytes.Clone(params))
	c.mu.Lock()
	if c.ended {
		c.mu.Unlock()
		return nil, ErrGone
	}
	c.count++
	key := "q" + strconv.Itoa(c.count)
	c.open[key] = q
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.open, key)
	}()
	c.signal()
	return q.wait(ctx)
}

func (c *conversation) signal() {
	select {
	case c.asked <- struct{}{}:
	default:
	}
}

func (d *PendingInput) begin(ctx context.Context, req *upstream.Request, sink upstream.Sink, job Job) error {
	jobCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	l := &line{req: req, sink: sink}
	c := &conversation{
		first: req, cancel: cancel, line: l, open: map[string]*question{},
		asked: make(chan struct{}, 1), done: make(chan struct{}),
	}
	go func() {
		defer close(c.done)
		c.result, c.err = job(jobCtx, c)
	}()
	return d.attend(ctx, c, l)
}

// attend serves one request of a conversation: until the job ends or has questions.
func (d *PendingInput) attend(ctx context.Context, c *conversation, l *line) error {
	var gathered <-chan time.Time
	for {
		select {
		case <-c.asked:
			if gathered == nil {
				gathered = time.After(gathering)
			}
		case <-gathered:
			if questions := c.unanswered(); questions != nil {
				return l.finish(d.park(c, questions))
			}
			gathered = nil
		case <-c.done:
			c.end(ErrGone)
			return l.finish(c.result, c.err)
		case <-ctx.Done():
			c.end(ErrGone)
			return l.finish(nil, ctx.Err())
		}
	}
}

// unanswered returns the inputRequests of the next round, or nil.
func (c *conversation) unanswered() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.open) == 0 {
		return nil
	}
	var requests []rawjson.Member
	for _, key := range slices.Sorted(maps.Keys(c.open)) {
		q := c.open[key]
		requests = append(requests, rawjson.M(key, wire.InputRequest(q.method, q.params)))
	}
	c.line = nil
	return rawjson.Object(requests...)
}

// end stops the job, and fails the questions that are still open.
func (c *conversation) end(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	for key, q := range c.open {
		q.answer <- answer{err: why}
		delete(c.open, key)
	}
	c.cancel()
}

func (d *PendingInput) statePrefix() string { return "reach:" + d.Name + ":" }

func (d *PendingInput) park(c *conversation, questions []byte) ([]byte, error) {
	state := d.statePrefix() + rand.Text()
	d.mu.Lock()
	defer d.mu.Unlock()
	caller := c.first.Caller.ID
	if len(d.parked) >= maxParked || d.parkedBy[caller] >= maxParkedPerCaller {
		c.end(ErrUnanswered)
		return nil, wire.Errorf(http.StatusOK, wire.CodeRefused,
			"The request was stopped halfway: too many requests wait for input. The limit is %d for each caller, and %d in all.", maxParkedPerCaller, maxParked)
	}
	if d.parked == nil {
		d.parked, d.parkedBy = map[string]*conversation{}, map[string]int{}
	}
	d.parked[state] = c
	d.parkedBy[caller]++
	c.expiry = time.AfterFunc(AnswerTimeout, func() {
		if d.unpark(state, c.first) != nil {
			c.end(ErrUnanswered)
		}
	})
	return wire.InputRequired(questions, rawjson.Quote(state)), nil
}

// unpark returns a conversation once, and only for the request that began it.
func (d *PendingInput) unpark(state string, req *upstream.Request) *conversation {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := d.parked[state]
	if c == nil || c.first.Caller.ID != req.Caller.ID || c.first.Method() != req.Method() || c.first.Message.Name != req.Message.Name {
		return nil
	}
	delete(d.parked, state)
	d.parkedBy[req.Caller.ID]--
	if d.parkedBy[req.Caller.ID] == 0 {
		delete(d.parkedBy, req.Caller.ID)
	}
	c.expiry.Stop()
	return c
}

// Resumes reports whether a request carries state that this desk handed out.
func (d *PendingInput) Resumes(req *upstream.Request) bool {
	if req.Message == nil {
		return false
	}
	state, _ := rawjson.String(req.Message.RequestState)
	return state != "" && strings.HasPrefix(state, d.statePrefix())
}

func (d *PendingInput) resume(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	l := &line{req: req, sink: sink}
	state, _ := rawjson.String(req.Message.RequestState)
	c := d.unpark(state, req)
	if c == nil {
		return l.finish(nil, wire.Errorf(http.StatusOK, wire.CodeInvalidParams,
			"The request that waited for this input is gone: it was already resumed, waited over %v, lost its server, or was in a gate that has restarted or in another replica. "+
				"Part of it may have been carried out, so check before you repeat it.", AnswerTimeout))
	}
	c.mu.Lock()
	c.line = l
	for key, q := range c.open {
		if result := rawjson.Get(req.Message.InputResponses, key); result != nil {
			q.answer <- answer{result: result}
			delete(c.open, key)
		}
	}
	if len(c.open) > 0 {
		c.signal()
	}
	c.mu.Unlock()
	return d.attend(ctx, c, l)
}
