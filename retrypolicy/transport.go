package retrypolicy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/policy"
)

// Transport applies the policy to HTTP requests. GET, HEAD and OPTIONS are
// reads. [Budget] cuts off the whole exchange, the answer's body included, and
// a redirect to another host is refused.
//
// If the last attempt was answered, RoundTrip returns that answer, whatever its
// status; if not, a [*Failure]. A request with a body but no GetBody is sent once.
type Transport struct {
	// Base sends each attempt. The default is [http.DefaultTransport].
	Base http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if from := req.Response; from != nil && from.Request != nil && !strings.EqualFold(from.Request.URL.Host, req.URL.Host) {
		closeBody(req.Body)
		return nil, fmt.Errorf("%s redirects to another host, %s, which is not followed", from.Request.URL.Host, req.URL.Host)
	}

	ctx, cancel := context.WithTimeout(req.Context(), Budget)
	ex := exchange{base: t.Base, req: req}
	if ex.base == nil {
		ex.base = http.DefaultTransport
	}
	var err error
	if req.Body != nil && req.Body != http.NoBody && req.GetBody == nil {
		err = ex.attempt(ctx)
	} else {
		_, err = Do(ctx, verbLevel(req.Method), func() error { return ex.attempt(ctx) })
	}
	if ex.resp == nil {
		cancel()
		return nil, err
	}
	ex.resp.Body = cancelOnClose{ex.resp.Body, cancel}
	return ex.resp, nil
}

func verbLevel(method string) policy.Level {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return policy.Read
	}
	return policy.Write
}

// exchange is one request over all its attempts.
type exchange struct {
	base     http.RoundTripper
	req      *http.Request
	bodyUsed bool
	resp     *http.Response // the answer to the latest attempt
}

func (ex *exchange) attempt(ctx context.Context) (err error) {
	if ex.resp != nil {
		closeBody(ex.resp.Body)
		ex.resp = nil
	}
	req := ex.req.Clone(ctx)
	if ex.bodyUsed && req.GetBody != nil {
		req.Body, err = req.GetBody()
		if err != nil {
			return fmt.Errorf("rewinding the request's body: %w", err)
		}
	}
	ex.bodyUsed = true
	resp, err := Once(ex.base, req, verbLevel(req.Method)) //nolint:bodyclose // closed by the next attempt, or by the caller
	if err != nil {
		return err
	}
	ex.resp = resp
	if resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	return &Failure{Status: resp.StatusCode, RetryAfter: ParseRetryAfter(resp.Header.Get("Retry-After"), time.Now())}
}

func closeBody(body io.Closer) {
	if body != nil {
		_ = body.Close()
	}
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
