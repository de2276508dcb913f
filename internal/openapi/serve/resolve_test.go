package serve

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/build"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

func serverOf(t testing.TB, doc string, cfg Config) *Server {
	t.Helper()
	files, err := build.Build([]byte(doc), build.Options{})
	testenv.Must(t, err)
	b, err := artifact.Open(files)
	testenv.Must(t, err)
	if cfg.BaseURL == nil {
		cfg.BaseURL = &url.URL{Scheme: "http", Host: "127.0.0.1:1"}
	}
	s := New(cfg)
	t.Cleanup(s.Close)
	testenv.Must(t, s.Use(b))
	return s
}

func zoo(t testing.TB) string {
	t.Helper()
	doc, err := os.ReadFile("../../../tests/testdata/openapi/zoo.yaml")
	testenv.Must(t, err)
	return string(doc)
}

func peerCalling(tool string, arguments []byte) *upstream.Peer {
	return &upstream.Peer{Request: &upstream.Request{Message: &wire.Message{Method: wire.ToolsCall, Name: tool, Arguments: arguments}}}
}

// prepared returns the request that a call would send.
func (s *Server) prepared(tool string, arguments []byte) (*apiCall, error) {
	c := s.current.Load()
	x := &apiCall{tool: c.tools[tool], catalog: c, peer: peerCalling(tool, arguments)}
	return x, x.prepare(&s.cfg)
}

func TestResolve(t *testing.T) {
	s := serverOf(t, zoo(t), Config{Defaults: map[string]string{"account_id": "42"}, Scopes: []string{"zoo:read"}})
	for request, want := range map[string]string{
		`"get","path":"/animals/7/"`:                          `get_animal {"id":"7"}`,
		`"GET","path":"/animals/release"`:                     `release_all {}`,
		`"GET","path":"/animals/rele%61se"`:                   `release_all {}`,
		`"GET","path":"/animals/a%2Fb"`:                       `get_animal {"id":"a/b"}`,
		`"GET","path":"/accounts/7/files/docs/a.md"`:          `get_file {"account_id":7,"path":"docs/a.md"}`,
		`"GET","path":"/accounts/{account_id}/files/a"`:       `get_file {"path":"a"}`,
		`"GET","path":"/search","headers":{"x-trace":1}`:      `search {"X-Trace":"1"}`,
		`"PATCH","path":"/animals/7","body":{"name":"Rex"}`:   `update_animal {"id":"7","body":{"name":"Rex"}}`,
		`"POST","path":"/animals","body":"[]","rawBody":true`: `add_animals {"body":[]}`,
		`"PUT","path":"/photos","body":"hi","rawBody":true`:   `put_photo {"body":"aGk="}`,

		`"GET","path":"/search","query":{"$top":"5","tags":"a,b","kind":"c","filter[eq]":"x","other":1,
		"piped":null}`: `search {"top":5,"tags":["a","b"],"kind":["c"],"filter":{"eq":"x"},"extra":{"other":1}}`,
		`"POST","path":"/notes","body":"#",
		"contentType":"Text/Markdown; charset=utf-8"`: `add_note {"content_type":"text/markdown","body":"#"}`,
		`"POST","path":"/visits","body":"name=a+b&days=mo&days=tu",
		"rawBody":true`: `book_visit {"body":{"days":["mo","tu"],"name":"a b"}}`,

		`"POST","path":"/photos","rawBody":true,"contentType":"multipart/form-data; boundary=b",
			"body":"--b\r\nContent-Disposition: form-data; name=\"photo\"; filename=\"a\"\r\n\r\nhi\r\n--b--"`: `add_photo ` +
			`{"body":{"photo":{"text":"hi","filename":"a","content_type":""}}}`,

		`"GET","path":"/animals/7/../release"`:                `".."`,
		`"GET","path":"/animals/%252e%252e"`:                  `".."`,
		`"GET","path":"/animals/7?x=1"`:                       "`query`",
		`"GET","path":"http://127.0.0.1:1/animals/7"`:         "no host",
		`"GET","path":"//127.0.0.1:1/animals/7"`:              "no host",
		`"GET","path":"/Animals/7"`:                           "no operation",
		`"POST","path":"/animals/7"`:                          "takes DELETE, GET, PATCH, PUT",
		`"GET","path":"/animals/old"`:                         "deprecated",
		`"PUT","path":"/animals/7"`:                           "scopes",
		`"GET","path":"/animals/{id}"`:                        "fill in {id}",
		`"GET","path":"/animals/7","query":{"x":1}`:           `no query parameter "x"`,
		`"GET","path":"/search","query":{"_method":"DELETE"}`: "method",
		`"DELETE","path":"/animals/7","body":{"a":1}`:         "no body",

		`"GET","path":"/search","headers":{"Authorization":"x"}`:                                             "no header parameter",
		`"POST","path":"/animals","body":"_method=DELETE","contentType":"application/x-www-form-urlencoded"`: "application/json, and not",
	} {
		var r Request
		testenv.Must(t, json.Unmarshal([]byte(`{"method":`+request+`}`), &r))
		tool, arguments, err := s.Resolve(r)
		if err == nil {
			_, err = s.prepared(tool, arguments)
		}
		if got := tool + " " + string(arguments); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %s, %v\nwant %s", request, got, err, want)
		}
	}
}
