package retrypolicy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/caddy-reach/caddy-reach/policy"
)

var errReplay = errors.New("the request was cut off, and is not sent twice")

// Once makes one attempt at a request. Unless level is read, it keeps net/http
// from making another by itself: over HTTP/1 it would for a verb such as GET, or
// with an idempotency key; over HTTP/2 for any request whose stream was reset.
// Once may change the request. Its error is a [*Failure].
func Once(base http.RoundTripper, req *http.Request, level policy.Level) (*http.Response, error) {
	if level != policy.Read {
		preventReplay(req)
	}
	// Plain HTTP/1 has neither a handshake nor streams, so it is spared the cost of a trace.
	t, _ := base.(*http.Transport)
	plainHTTP1 := t != nil && t.Protocols == nil && req.URL.Scheme == "http"
	if !plainHTTP1 {
		return traced(base, req, level)
	}
	resp, err := base.RoundTrip(req)
	if err != nil {
		return nil, Classify(err)
	}
	return resp, nil
}

// preventReplay takes away what makes net/http resend a request over HTTP/1.
func preventReplay(req *http.Request) {
	// It looks for these spellings only, while servers read any.
	for _, name := range [...]string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
	if verbLevel(req.Method) == policy.Read || req.Method == http.MethodTrace {
		req.GetBody = nil
		if req.Body == nil || req.Body == http.NoBody {
			req.Body = io.NopCloser(strings.NewReader("")) // not sent, but it cannot be rewound
		}
	}
}

// traced watches the connection, which tells more than an error does: a
// handshake that times out or is cut looks like a lost answer.
func traced(base http.RoundTripper, req *http.Request, level policy.Level) (*http.Response, error) {
	ctx, abort := context.WithCancelCause(req.Context())
	var dialed, connected, written atomic.Bool
	trace := &httptrace.ClientTrace{
		GetConn:      func(string) { dialed.Store(true) },
		WroteHeaders: func() { written.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			connected.Store(true)
			if written.Load() && level != policy.Read {
				abort(errReplay)
			}
		},
	}

	resp, err := base.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		abort(nil)
		neverSent := !connected.Load() && (dialed.Load() || neverConnected(err))
		return nil, &Failure{NeverSent: neverSent, Err: err}
	}
	resp.Body = cancelOnClose{resp.Body, func() { abort(nil) }}
	return resp, nil
}
