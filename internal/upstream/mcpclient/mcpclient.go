package mcpclient

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const (
	// asideTimeout bounds a message that the gate sends for its own reasons.
	asideTimeout = 5 * time.Second
	// afterlife is how long a cancelled request on a shared link is taken to be
	// still running, unless it is answered: servers need not confirm, or even stop.
	afterlife = time.Minute
)

// link is one connection. Every request on it gets an id of the link's own,
// which is its progress token too, so callers' choices cannot collide.
type link struct {
	kind        *Connector
	transport   Transport
	toolChanges *atomic.Uint64
	// first is the request that opened the link, as the model for the gate's own messages.
	first *upstream.Request
	ctx   context.Context //nolint:containedctx // ends with the link, and holds first's placeholders
	stop  context.CancelCauseFunc

	described []byte // the result of initialize
	logLevel  atomic.Int32
	subscribe sync.Mutex // orders subscriptions, and guards the next
	uris      map[string]int

	mu        sync.Mutex
	lastID    uint64
	exchanges map[uint64]*exchange
	questions map[string]context.CancelFunc // the server's, by its id
}

// exchange is a request in progress, or a listener.
type exchange struct {
	mailbox
	link     *link
	id       uint64
	req      *upstream.Request
	client   upstream.Client    // nil for the gate's own
	interest *upstream.Interest // nil unless it is a listener
	progress []byte             // the caller's own token
	// asking and abandoned are guarded by the link's mutex.
	asking    int
	abandoned bool
}

func (l *link) add(x *exchange) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return NotSent(context.Cause(l.ctx))
	}
	l.lastID++
	x.link, x.id, x.wake = l, l.lastID, make(chan struct{}, 1)
	l.exchanges[x.id] = x
	return nil
}

func (l *link) remove(x *exchange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.exchanges, x.id)
}

// call sends a request and returns its result. client may be nil.
func (l *link) call(ctx context.Context, req *upstream.Request, method string, params []byte, client upstream.Client) ([]byte, error) {
	x := &exchange{req: req, client: client}
	if client != nil {
		x.progress = rawjson.Get(req.Message.Meta, "progressToken")
	}
	if err := l.add(x); err != nil {
		return nil, err
	}
	id := strconv.AppendUint(nil, x.id, 10)
	if x.progress != nil {
		params = rawjson.SetIn(params, []string{"_meta"}, rawjson.M("progressToken", id))
	}
	m := &wire.Message{ID: id, Method: method, Raw: wire.Request(id, method, params)}
	if client != nil {
		m.Name = req.Message.Name
	}
	var result []byte
	err := l.transport.Send(ctx, req.WithMessage(m), x)
	done := ctx.Err() == nil
	if err == nil {
		result, done, err = x.drain(ctx, client)
	}
	if done || client == nil { // the gate's own requests are handshakes and trifles, not worth cancelling
		l.remove(x)
	} else {
		l.abandon(x, id)
	}
	return result, err
}

// abandon cancels a request whose caller has left. On a shared link it stays
// known, so that a question which it still asks is not put to someone else.
func (l *link) abandon(x *exchange, id []byte) {
	l.mu.Lock()
	x.abandoned = true
	l.mu.Unlock()
	if l.kind.Shared && x.finish(nil, context.Canceled) {
		time.AfterFunc(afterlife, func() { l.remove(x) })
	} else {
		l.remove(x)
	}
	go func() { _ = l.post(wire.Cancelled, wire.Cancellation(id)) }()
}

// post sends a notification or a response.
func (l *link) post(method string, raw []byte) error {
	ctx, cancel := context.WithTimeout(l.ctx, asideTimeout)
	defer cancel()
	return l.transport.Send(ctx, l.first.WithMessage(&wire.Message{Method: method, Raw: raw}), nil)
}

// aside sends a request of the gate's own.
func (l *link) aside(method string, params ...rawjson.Member) error {
	ctx, cancel := context.WithTimeout(l.ctx, asideTimeout)
	defer cancel()
	_, err := l.call(ctx, l.first, method, rawjson.Object(params...), nil)
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return &retrypolicy.Failure{Err: upstream.PublicError("it did not answer " + method)}
	}
	return err
}

// End fails whatever is in progress.
func (l *link) End(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stop(cause)
	for _, x := range l.exchanges {
		x.End(cause)
	}
}

var errClosed = &retrypolicy.Failure{Err: upstream.PublicError("the gate closed the connection")}

func (l *link) close() {
	l.End(errClosed)
	l.transport.Close()
}

// fault returns an account of something that the server did wrong.
func (l *link) fault(what string) error {
	if e, ok := l.transport.(explainer); ok {
		what = e.explain(what)
	} else {
		what = "it " + what
	}
	return wire.Errorf(http.StatusBadGateway, wire.CodeInternal, "The gate could not connect to the upstream: %s.", what)
}
