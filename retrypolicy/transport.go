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
	if err := checkRedirect(req); err != nil {
		closeBody(req.Body)
		return nil, err
	}

	ctx, cancel := context.WithTimeout(req.Context(), Budget)
	trip := roundTrip{base: t.Base, req: req}
	if trip.base == nil {
		trip.base = http.DefaultTransport
	}
	var err error
	if req.Body != nil && req.Body != http.NoBody && req.GetBody == nil {
		err = trip.attempt(ctx)
	} else {
		_, err = Do(ctx, verbLevel(req.Method), func() error { return trip.attempt(ctx) })
	}
	if trip.resp == nil {
		cancel()
		return nil, err
	}
	trip.resp.Body = cancelOnClose{trip.resp.Body, cancel}
	return trip.resp, nil
}

// checkRedirect refuses a request that follows a redirect to another host.
func checkRedirect(req *http.Request) error {
	if req.Response == nil || req.Response.Request == nil {
		return nil
	}
	from := req.Response.Request.URL.Host
	if strings.EqualFold(from, req.URL.Host) {
		return nil
	}
	return fmt.Errorf("%s redirects to another host, %s, which is not followed", from, req.URL.Host)
}

func verbLevel(method string) policy.Level {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return policy.Read
	}
	return policy.Write
}

// roundTrip is one request over all its attempts.
type roundTrip struct {
	base     http.RoundTripper
	req      *http.Request
	bodyUsed bool
	resp     *http.Response // the answer to the latest attempt
}

func (trip *roundTrip) attempt(ctx context.Context) (err error) {
	if trip.resp != nil {
		closeBody(trip.resp.Body)
		trip.resp = nil
	}
	req := trip.req.Clone(ctx)
	if trip.bodyUsed && req.GetBody != nil {
		req.Body, err = req.GetBody()
		if err != nil {
			return fmt.Errorf("rewinding the request's body: %w", err)
		}
	}
	trip.bodyUsed = true

	//nolint:bodyclose // closed by the next attempt, or by the caller
	resp, err := Once(trip.base, req, verbLevel(req.Method))
	if err != nil {
		return err
	}
	trip.resp = resp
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
