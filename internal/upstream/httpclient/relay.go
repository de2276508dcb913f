package httpclient

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// An idle stream holds a small buffer, and a long message moves in large steps.
const small, large = 4 << 10, 256 << 10

var (
	smallBuffers = sync.Pool{New: func() any { return new(make([]byte, small)) }}
	largeBuffers = sync.Pool{New: func() any { return new(make([]byte, large)) }}
)

// relay copies a body to the reply, and returns why it was cut short, if it was. The reply keeps its own errors.
func relay(reply *upstream.HTTPResponse, resp *http.Response) error {
	long := resp.ContentLength > small
	for {
		reply.Flush()
		pool := &smallBuffers
		if long {
			pool = &largeBuffers
		}
		buf, _ := pool.Get().(*[]byte)
		n, err := resp.Body.Read(*buf)
		_, refused := reply.Write((*buf)[:n])
		// A stream goes quiet only between events, which end in a line break.
		midMessage := n > 0 && (*buf)[n-1] != '\n'
		long = midMessage && (long || n == small)
		pool.Put(buf)
		if refused != nil || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
