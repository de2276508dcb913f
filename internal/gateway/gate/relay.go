package gate

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/text/redact"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// relay is the sink between the upstream and the caller. It filters lists, adds
// cache hints, and streams the rest. It starts the caller's answer as late as
// it can, since until then a failure can be retried.
type relay struct {
	gate *Gate
	req  *upstream.Request
	out  upstream.Sink

	head      upstream.Head
	collector     wire.Collector
	redactor  redact.Stream
	epoch     uint64 // the catalog's, when the attempt began
	started   bool
	answered  bool
	resumable bool // the client has an event id with which to ask for the rest
	outcome   Outcome
	outErr    error
}

var listBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *relay) begin() {
	r.collector.Release()
	r.collector = (wire.Collector{All: r.isListRequest() || r.getsCacheHints()})
	if r.getsCacheHints() && !r.isListRequest() {
		r.collector.Limit = upstream.MaxMessage
	}
	r.epoch, r.outcome = r.gate.catalog.epoch(), OK
}

func (r *relay) isListRequest() bool  { return r.req.Method() == wire.ToolsList }
func (r *relay) getsCacheHints() bool { return r.req.Modern() && toolsfilter.Cacheable(r.req.Method()) }

// expectsResponse reports whether this answer must hold the request's response.
func (r *relay) expectsResponse() bool {
	return r.req.Message != nil && r.req.Message.IsRequest() && r.head.Status < 300 && r.head.Status != http.StatusAccepted
}

func (r *relay) Start(h upstream.Head) error {
	r.head = h
	if h.Status >= http.StatusBadRequest {
		r.outcome = ProtocolError
	}
	return nil
}

func (r *relay) Flush() error {
	if !r.started && (!r.head.Stream || r.isListRequest()) {
		return nil
	}
	if r.start() == nil {
		r.outErr = r.out.Flush()
	}
	return r.outErr
}

func (r *relay) start() error {
	if !r.started {
		r.started, r.outErr = true, r.out.Start(redactHead(r.head, r.req.Credential.Secrets))
	}
	return r.outErr
}

func (r *relay) Write(p sse.Part) error {
	p, ok, err := r.collector.Take(p)
	if !ok {
		return err
	}
	facts := r.collector.Summary()
	if facts.Method == wire.ToolsChanged {
		r.gate.catalog.forget() // before the client can act on it
	}
	switch whole := r.collector.Whole() && len(p.Data) > 0; {
	case !whole:
	case r.holdsList(p.Data, facts):
		page, err := r.readPage(p.Data)
		if err != nil {
			return err
		}
		return r.writePage(p, page)
	case !r.head.Stream && !facts.Response() && r.expectsResponse():
		return errors.New("it is not a JSON-RPC response; is the upstream an MCP endpoint")
	case facts.Result && r.getsCacheHints():
		p = p.With(toolsfilter.AddHints(p.Data, r.ttl()))
	}
	return r.pass(p)
}

func (r *relay) holdsList(message []byte, facts *wire.Summary) bool {
	if !r.isListRequest() {
		return facts.List && rawjson.Get(message, "result", "content") == nil
	}
	// Whatever is not plainly something else must parse as a list, or fail.
	return facts.Result || facts.Method == "" && !facts.Error && r.head.Status < 300
}

func (r *relay) pass(p sse.Part) error {
	if facts := r.collector.Summary(); facts.Response() && !p.More {
		r.answered = true
		switch {
		case facts.Error:
			r.outcome = ProtocolError
		case facts.IsError:
			r.outcome = ToolError
		case facts.InputRequired:
			r.outcome = InputRequired
		}
	}
	if id, _ := p.Field("id"); len(id) > 0 && !r.req.Modern() {
		r.resumable = true
	}
	if r.start() == nil {
		r.redactor.Secrets = r.req.Credential.Secrets
		r.outErr = r.out.Write(redactPart(p, &r.redactor))
	}
	return r.outErr
}

// end takes the error with which an attempt ended, and returns the attempt's outcome.
func (r *relay) end(err error) error {
	switch {
	case r.answered && r.outErr == nil:
		return nil // what befalls the stream after its response is of no account
	case err != nil:
		return err
	case r.expectsResponse() && !r.resumable && !r.req.Listens():
		return &retrypolicy.Failure{Err: upstream.ErrNoResponse}
	case r.req.IsCall() && r.head.Status < http.StatusBadRequest:
		r.outcome = Unknown // the response is to come on another stream
	}
	return r.start()
}

// ttl is the cache hint for this request's result.
func (r *relay) ttl() time.Duration {
	ttl, set := r.gate.CacheHints[r.req.Method()]
	switch m := r.req.Message; {
	case m.RequestState != nil || m.InputResponses != nil:
		return 0 // it depends on input that is not in a client's cache key
	case set:
		return ttl
	case r.isListRequest():
		return DefaultListTTL
	}
	return toolsfilter.KeepTTL
}

func (r *relay) readPage(response []byte) (*toolsfilter.Page, error) {
	page, err := r.gate.parsePage(r.req, response)
	if err != nil {
		return nil, err
	}
	if r.isListRequest() {
		r.gate.learnFromClient(r.req, r.epoch, page)
	}
	switch {
	case r.getsCacheHints():
		return page.Edit(func(frame []byte) []byte { return toolsfilter.AddHints(frame, r.ttl()) })
	case page.Public:
		return page.Edit(toolsfilter.MakePrivate)
	}
	return page, nil
}

func (r *relay) writePage(p sse.Part, page *toolsfilter.Page) error {
	buf, _ := listBuffers.Get().(*[]byte)
	defer listBuffers.Put(buf)
	*buf = page.Append((*buf)[:0], Viewer(r.req.Caller, r.gate.StepUp))
	return r.pass(p.With(*buf))
}

// fromMemory answers tools/list within a TTL that the upstream granted.
func (r *relay) fromMemory(now time.Time) (answered bool, err error) {
	if !r.isListRequest() || !r.getsCacheHints() || r.req.Message.Cursor != nil || r.req.Message.Capabilities == nil {
		return false, nil
	}
	known := r.gate.catalog.get(r.req, now)
	if known == nil || len(known.pages) > 1 || known.granted.Sub(now) < time.Millisecond {
		return false, nil
	}
	page, err := known.pages[0].Edit(func(frame []byte) []byte {
		frame = rawjson.Set(frame, rawjson.M("id", r.req.Message.ID))
		return toolsfilter.AddHints(frame, min(r.ttl(), known.granted.Sub(now)))
	})
	if err != nil {
		return false, err
	}
	r.head = upstream.OK
	return true, r.writePage(sse.Part{}, page)
}

// Viewer returns the caller as tool lists see it. With stepUp, a person is also
// listed the tools that they could be granted by signing in again.
func Viewer(c *policy.Caller, stepUp bool) *policy.Caller {
	if !stepUp || c.Kind != policy.Owner && c.Kind != policy.Person {
		return c
	}
	raised := *c
	raised.Token = policy.CeilingDelete
	return &raised
}
