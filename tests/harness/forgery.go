package harness

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Forge posts the page's form as a page on another port of this host would, which gets the browser's cookies sent.
func (b *Browser) Forge(t testing.TB, page *Page) *Page {
	t.Helper()
	action, err := page.URL.Parse(page.Form.Action)
	testenv.Must(t, err)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, action.String(), strings.NewReader(page.Form.Values.Encode()))
	testenv.Must(t, err)
	req.Header = http.Header{
		"Content-Type":   {"application/x-www-form-urlencoded"},
		"Origin":         {"http://" + action.Hostname()},
		"Sec-Fetch-Site": {"same-site"},
	}
	return b.load(t, req)
}
