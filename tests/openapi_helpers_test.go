package tests

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// httpAPI is a plain HTTP API that records what it is sent.
type httpAPI struct {
	URL string

	mu     sync.Mutex
	got    []sentRequest
	answer http.HandlerFunc
}

type sentRequest struct {
	*http.Request
	line, body string
}

func newHTTPAPI(t *testing.T) *httpAPI {
	t.Helper()
	api := &httpAPI{answer: apiAnswer(http.StatusOK, jsonType, `{"done":true}`)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		api.mu.Lock()
		api.got = append(api.got, sentRequest{r, r.Method + " " + r.RequestURI, string(body)})
		answer := api.answer
		api.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	api.URL = server.URL
	return api
}

func apiAnswer(status int, contentType, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// answers scripts the next answers, of which the last one repeats.
func (api *httpAPI) answers(each ...http.HandlerFunc) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.got, api.answer = nil, func(w http.ResponseWriter, r *http.Request) {
		api.mu.Lock()
		next := each[min(max(len(api.got), 1), len(each))-1]
		api.mu.Unlock()
		next(w, r)
	}
}

// took returns the requests since the last look, which must be n.
func (api *httpAPI) took(t *testing.T, n int) []sentRequest {
	t.Helper()
	api.mu.Lock()
	defer api.mu.Unlock()
	got := api.got
	api.got = nil
	if len(got) != n {
		t.Fatalf("the API got %d requests, want %d: %v", len(got), n, got)
	}
	return got
}

func (r sentRequest) String() string { return r.line }

func openAPIFile(name string) string {
	return filepath.Join(testenv.Root(), "tests", "testdata", "openapi", name)
}

func openAPILine(source string, lines ...string) string {
	return "upstream openapi " + strconv.Quote(source) + " {\n" + strings.Join(lines, "\n") + "\n}"
}

// apiGate is Caddy serving testdata's zoo.yaml, in front of an API.
type apiGate struct {
	harness.Client
	*httpAPI
	caddy *harness.Caddy
}

const (
	directPath = "/mcp?codemode=false"
	apiSecret  = "s3cret/of+the=operator"
)

func startAPIGate(t *testing.T, upstreamLines []string, lines ...string) apiGate {
	t.Helper()
	api := newHTTPAPI(t)
	line := openAPILine(openAPIFile("zoo.yaml"), append(upstreamLines, "base_url "+api.URL+"/v2/")...)
	caddy := harness.Start(t, upstreamSite(append(lines, "ceiling delete", line)...), "API_SECRET="+apiSecret)
	return apiGate{directClient(caddy, ""), api, caddy}
}

func directClient(caddy *harness.Caddy, token string) harness.Client {
	return caddy.Client(token).At(caddy.URL + directPath).In(harness.Stateless)
}

// listedTool returns the definition of a tool, or "".
func listedTool(t *testing.T, c harness.Client, name string) string {
	t.Helper()
	for _, tool := range rawjson.Elements(rawjson.Get([]byte(c.List(t).WantResult(t).Body), "result", "tools")) {
		if rawjson.Text(tool, "name") == name {
			return string(tool)
		}
	}
	return ""
}

// saveDocument replaces a file in one step, so that a refresh never reads half of it.
func saveDocument(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

// smallDocument has one operation, GET /<name>.
func smallDocument(version, servers, name string) string {
	return `{"openapi":"3.0.3","info":{"title":"Small","version":"` + version + `"},"servers":[` + servers + `],"paths":{"/` + name + `":{"get":{"operationId":"` + name + `"}}}}`
}
