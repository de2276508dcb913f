package oauthsrv_test

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// oneBody answers every request with the same reader.
type oneBody struct{ io.Reader }

func (b oneBody) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{
		StatusCode: 200, Header: http.Header{"Content-Type": {"application/json"}}, ContentLength: -1, Body: io.NopCloser(b),
	}, nil
}

func TestDocumentLimit(t *testing.T) {
	const limit, huge = 64 << 10, 1 << 30
	open := func(body io.Reader) reply {
		a := &app{site: newSite(t, func(c *oauthsrv.Config) { c.DocumentTransport = oneBody{body} }), id: documentURL, redirect: callback}
		return a.browser().get(a.link())
	}
	text := string(must(json.Marshal(document(nil))))
	open(strings.NewReader(text+strings.Repeat(" ", limit-len(text)))).want(200, "Documented")

	body := &io.LimitedReader{R: rand.Reader, N: huge}
	open(body).want(503, "64 KiB")
	if read := huge - body.N; read > 2*limit {
		t.Errorf("%d bytes were read", read)
	}
}
