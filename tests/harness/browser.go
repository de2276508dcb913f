package harness

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Browser keeps cookies, follows redirects and posts forms. It runs no scripts.
type Browser struct{ client *http.Client }

// NewBrowser returns a browser with no cookies. It stops at a redirect to the
// URL callback, or to anywhere but HTTP on loopback.
func NewBrowser(callback string) *Browser {
	jar, _ := cookiejar.New(nil)
	return &Browser{&http.Client{
		Jar: jar, Transport: plainHTTP.Transport, Timeout: testenv.Patience,
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			host := req.URL.Hostname()
			onLoopback := req.URL.Scheme == "http" && (host == "127.0.0.1" || host == "localhost")
			atCallback := callback != "" && strings.HasPrefix(req.URL.String(), callback)
			if !onLoopback || atCallback || len(via) > 20 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}}
}

// Page is where a browser has come to rest.
type Page struct {
	*Reply
	URL *url.URL
	// Leaves is the redirect that the browser did not follow, if any.
	Leaves *url.URL
	// Form is the first form, or nil.
	Form *Form
}

// Form is an HTML form.
type Form struct {
	Action string
	// Values are what pressing the first submit button would send.
	Values url.Values
	// Choices has an entry for each input, with the enabled values of a radio group.
	Choices url.Values
}

// Get opens a URL.
func (b *Browser) Get(t testing.TB, address string) *Page {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	testenv.Must(t, err)
	return b.load(t, req)
}

// Submit posts the page's form, with changes to its values.
func (b *Browser) Submit(t testing.TB, page *Page, changes url.Values) *Page {
	t.Helper()
	if page.Form == nil {
		t.Fatalf("no form at %s: %s", page.URL, page.Reply)
	}
	action, err := page.URL.Parse(page.Form.Action)
	testenv.Must(t, err)
	values := maps.Clone(page.Form.Values)
	maps.Copy(values, changes)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, action.String(), strings.NewReader(values.Encode()))
	testenv.Must(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("Origin", page.URL.Scheme+"://"+page.URL.Host)
	req.Header.Set("Sec-Fetch-Site", "same-origin")
	return b.load(t, req)
}

// Approve goes from an authorization URL through sign-in and consent, and
// returns the redirect to the client. An empty level keeps the page's own choice.
func (b *Browser) Approve(t testing.TB, authorizeURL, passphrase, level string) *url.URL {
	t.Helper()
	page := b.Get(t, authorizeURL)
	for range 5 {
		if page.Leaves != nil {
			return page.Leaves
		}
		page.WantStatus(t, http.StatusOK)
		changes := url.Values{}
		for name, value := range map[string]string{"passphrase": passphrase, "level": level} {
			if page.Form != nil && page.Form.Choices.Has(name) && value != "" {
				changes.Set(name, value)
			}
		}
		page = b.Submit(t, page, changes)
	}
	t.Fatalf("the forms do not end: %s", page.Reply)
	return nil
}

func (b *Browser) load(t testing.TB, req *http.Request) *Page {
	t.Helper()
	req.Header.Set("Accept", "text/html")
	resp, err := b.client.Do(req)
	testenv.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	testenv.Must(t, err)
	page := &Page{Reply: &Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(body)}, URL: resp.Request.URL}
	page.Leaves, _ = resp.Location()

	doc, err := html.Parse(strings.NewReader(page.Body))
	testenv.Must(t, err)
	for node := range doc.Descendants() {
		if node.Type == html.ElementNode && node.Data == "form" {
			page.Form = readForm(node)
			break
		}
	}
	return page
}

func readForm(form *html.Node) *Form {
	f := &Form{Action: attributes(form).Get("action"), Values: url.Values{}, Choices: url.Values{}}
	pressed := false
	for node := range form.Descendants() {
		attr := attributes(node)
		if node.Type != html.ElementNode || node.Data != "input" && node.Data != "button" || attr.Has("disabled") {
			continue
		}
		sent := true
		switch cmp.Or(attr.Get("type"), node.Data) {
		case "submit", "button":
			sent, pressed = !pressed, true
		case "radio", "checkbox":
			sent = attr.Has("checked")
		}
		if name := attr.Get("name"); name != "" {
			f.Choices.Add(name, attr.Get("value"))
			if sent {
				f.Values.Add(name, attr.Get("value"))
			}
		}
	}
	return f
}

func attributes(node *html.Node) url.Values {
	values := url.Values{}
	for _, attr := range node.Attr {
		values.Set(attr.Key, attr.Val)
	}
	return values
}
