package retrypolicy_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync/atomic"
	"testing"

	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// net/http sends a GET again when a kept connection drops, but some GETs change things.
func TestOnceAsksForOneConnectionForAWrite(t *testing.T) {
	for name, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		server := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/act" {
				panic(http.ErrAbortHandler)
			}
		}))
		defer server.Close()
		var asked atomic.Int32
		get := func(path string) error {
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GetConn: func(string) { asked.Add(1) }})
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+path, nil)
			resp, err := retrypolicy.Once(server.Client().Transport, req, policy.Write)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}
		if err := get("/"); err != nil {
			t.Fatal(err)
		}
		failure, _ := errors.AsType[*retrypolicy.Failure](get("/act"))
		if failure == nil || !failure.MayHaveActed() || asked.Load() != 2 {
			t.Errorf("%s: %v, after asking for %d connections for two requests", name, failure, asked.Load())
		}
	}
}
