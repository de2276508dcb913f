package serve

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// once keeps net/http from sending a request again by itself. Over HTTP/1 it
// would for a method such as GET, or with an idempotency key; over HTTP/2 for
// any request whose stream was reset. It changes the request, whose context must end after the call.
type once struct{ base http.RoundTripper }

func (o once) RoundTrip(req *http.Request) (*http.Response, error) {
	for name, values := range req.Header {
		if strings.HasSuffix(name, "Idempotency-Key") { // it looks for this spelling, and servers read any
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		if req.GetBody = nil; req.Body == nil {
			req.Body = io.NopCloser(strings.NewReader("")) // not sent, but it cannot be rewound
		}
	}
	if req.URL.Scheme == "http" {
		return o.base.RoundTrip(req)
	}
	ctx, abort := context.WithCancel(req.Context())
	var connected, written atomic.Bool
	resp, err := o.base.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { written.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			if connected.Store(true); written.Load() {
				abort()
			}
		},
	})))
	// By its error, a handshake that is cut or times out looks like a lost answer.
	if err != nil && !connected.Load() {
		return nil, &retrypolicy.Failure{NeverSent: true, Err: err}
	}
	return resp, err
}
