package interact

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// keepAlive is under the 30 s after which common proxies cut a silent stream.
const keepAlive = 25 * time.Second

// line is the answer to one request. It is a single response unless something
// has to go before that, and then a stream.
type line struct {
	req  *upstream.Request
	sink upstream.Sink

	mu        sync.Mutex
	streaming bool
	closed    bool
	ticker    *time.Timer
}

// send puts one event on the stream.
func (l *line) send(p sse.Part) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return ErrGone
	}
	if !l.streaming {
		l.streaming = true
		l.ticker = time.AfterFunc(keepAlive, func() { _ = l.send(sse.KeepAlive) })
		if err := l.sink.Start(upstream.Head{Status: http.StatusOK, Stream: true}); err != nil {
			return err
		}
	}
	l.ticker.Reset(keepAlive)
	if err := l.sink.Write(p); err != nil {
		return err
	}
	return l.sink.Flush()
}

func (l *line) Notify(message []byte) error {
	return l.send(sse.Message(message))
}

// Ask makes a line the Client of a request that can be asked nothing.
func (*line) Ask(_ context.Context, method string, _ []byte) ([]byte, error) {
	return nil, CannotAsk(method)
}

// finish sends the outcome of a job. A failure of the gate's or the
// transport's it returns instead, for the retry policy to see.
func (l *line) finish(result []byte, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.streaming {
		l.ticker.Stop()
	}
	head, m := upstream.OK, l.req.Message
	var response []byte
	switch refusal, ok := errors.AsType[*wire.Error](err); {
	case m == nil || !m.IsRequest() || err != nil && (!ok || refusal.Status >= http.StatusInternalServerError || refusal.Header != nil):
		return err
	case ok:
		response, head.Status = refusal.Response(m.ID), wire.StatusOf(refusal.Code, l.req.Modern())
	case l.req.Modern() && rawjson.Get(result, "resultType") == nil:
		response = wire.Result(m.ID, rawjson.Set(result, wire.Complete))
	default:
		response = wire.Result(m.ID, result)
	}
	if l.streaming {
		return l.sink.Write(sse.Message(response))
	}
	return upstream.Answer(l.sink, head, response)
}

// Run answers a request with a job that can notify the client, but not ask it.
func Run(ctx context.Context, req *upstream.Request, sink upstream.Sink, job Job) error {
	l := &line{req: req, sink: sink}
	return l.finish(job(ctx, l))
}

// Open starts a client's stream now, so that it knows that it is listening.
func Open(client upstream.Client) error {
	if l, ok := client.(interface{ send(sse.Part) error }); ok {
		return l.send(sse.KeepAlive)
	}
	return nil
}
