package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// The latest protocol revision of each era.
const (
	Sessions  = "2025-11-25"
	Stateless = "2026-07-28"
)

// BothEras runs test as a subtest for each era.
func BothEras(t *testing.T, test func(t *testing.T, version string)) {
	t.Helper()
	for _, version := range []string{Sessions, Stateless} {
		t.Run(version, func(t *testing.T) { test(t, version) })
	}
}

// plainHTTP follows no redirect, asks for no compression and reuses no
// connection, so that a test sees just what the server did.
var plainHTTP = &http.Client{
	Transport:     &http.Transport{DisableCompression: true, DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       testenv.Patience,
}

var lastID atomic.Int64

// Client is a raw MCP client. Its methods return changed copies, and take JSON as text.
type Client struct {
	URL, Token, Version string

	header http.Header
}

// In returns a client that speaks the given protocol revision.
func (c Client) In(version string) Client {
	c.Version = version
	return c
}

// At returns a client of another URL.
func (c Client) At(url string) Client {
	c.URL = url
	return c
}

// With returns a client that sends a header with these values, in place of any
// that it would send itself. With no values, it leaves the header out.
func (c Client) With(name string, values ...string) Client {
	header := http.Header{}
	maps.Copy(header, c.header)
	header[http.CanonicalHeaderKey(name)] = values
	c.header = header
	return c
}

// Initialize opens a session, and returns a client that is in it.
func (c Client) Initialize(t testing.TB) Client {
	t.Helper()
	if c.Version == Stateless {
		c.Version = Sessions
	}
	reply := c.Request(t, "initialize", `{"protocolVersion":"`+c.Version+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`).
		WantResult(t)
	c = c.With("Mcp-Session-Id", reply.Header.Values("Mcp-Session-Id")...)
	c.Post(t, `{"jsonrpc":"2.0","method":"notifications/initialized"}`).WantStatus(t, http.StatusAccepted)
	return c
}

// List asks for the first page of tools.
func (c Client) List(t testing.TB) *Reply {
	t.Helper()
	return c.Request(t, "tools/list", `{}`)
}

// Call calls a tool.
func (c Client) Call(t testing.TB, tool, arguments string) *Reply {
	t.Helper()
	return c.Request(t, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// Request sends a well-formed request and reads the whole answer.
func (c Client) Request(t testing.TB, method, params string) *Reply {
	t.Helper()
	return c.Open(t, method, params).Rest(t)
}

// Open sends a well-formed request, and returns as soon as the answer begins.
func (c Client) Open(t testing.TB, method, params string) *Stream {
	t.Helper()
	c, body := c.Prepare(t, method, params)
	return c.Send(t, http.MethodPost, body)
}

// Prepare returns the body of a request in the client's revision, and a client
// that sends the headers which belong to it.
func (c Client) Prepare(t testing.TB, method, params string) (Client, string) {
	t.Helper()
	if c.Version == Stateless {
		var named struct{ Name, URI string }
		testenv.Must(t, json.Unmarshal([]byte(params), &named))
		for name, value := range map[string]string{"Mcp-Method": method, "Mcp-Name": cmp.Or(named.Name, named.URI)} {
			if _, set := c.header[name]; !set && value != "" {
				c = c.With(name, value)
			}
		}
		meta := `{"_meta":{"io.modelcontextprotocol/protocolVersion":"` + Stateless + `","io.modelcontextprotocol/clientCapabilities":{},` +
			`"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}`
		if params != "{}" {
			meta += ","
		}
		params = meta + params[1:]
	}
	return c, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, lastID.Add(1), method, params)
}

// Post sends a body as it is, and reads the whole answer.
func (c Client) Post(t testing.TB, body string) *Reply {
	t.Helper()
	return c.Do(t, http.MethodPost, body)
}

// Do is [Client.Post] with any HTTP method.
func (c Client) Do(t testing.TB, method, body string) *Reply {
	t.Helper()
	return c.Send(t, method, body).Rest(t)
}

// Send is [Client.Do], but returns as soon as the answer begins.
func (c Client) Send(t testing.TB, method, body string) *Stream {
	t.Helper()
	resp, err := plainHTTP.Do(c.NewRequest(t, method, strings.NewReader(body))) //nolint:bodyclose // the stream closes it
	testenv.Must(t, err)
	return newStream(t, resp)
}

// NewRequest returns the HTTP request that the client would send.
func (c Client) NewRequest(t testing.TB, method string, body io.Reader) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, c.URL, body)
	testenv.Must(t, err)
	req.Header.Set("Accept", "application/json, text/event-stream")
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.Version != "" {
		req.Header.Set("Mcp-Protocol-Version", c.Version)
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	maps.Copy(req.Header, c.header)
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req
}
