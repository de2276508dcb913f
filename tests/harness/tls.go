package harness

import (
	"net/http"
)

// WithTransport makes the browser use transport, and follow redirects to HTTPS on loopback too.
func (b *Browser) WithTransport(transport http.RoundTripper) *Browser {
	plain := b.client.CheckRedirect
	b.client.Transport = transport
	b.client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		asPlain := req.Clone(req.Context())
		if asPlain.URL.Scheme == "https" {
			asPlain.URL.Scheme = "http"
		}
		return plain(asPlain, via)
	}
	return b
}
