package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

const (
	// DirectPath is the endpoint with code mode turned off.
	DirectPath = "/mcp?codemode=false"
	// APISecret is the credential that the gate sends to an API.
	APISecret = "s3cret/of+the=operator"
)

// API is a plain HTTP API that records what it is sent.
type API struct {
	URL string

	mu     sync.Mutex
	got    []APIRequest
	answer http.HandlerFunc
}

// APIRequest is a request that arrived at an [API]. Line is its method and URI, and Content its body.
type APIRequest struct {
	*http.Request
	Line, Content string
}

func (r APIRequest) String() string { return r.Line }

// NewAPI starts an API that answers every request with success.
func NewAPI(t *testing.T) *API {
	t.Helper()
	api := &API{answer: APIAnswer(http.StatusOK, JSONType, `{"done":true}`)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		api.mu.Lock()
		api.got = append(api.got, APIRequest{r, r.Method + " " + r.RequestURI, string(body)})
		answer := api.answer
		api.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	api.URL = server.URL
	return api
}

// APIAnswer returns a fixed answer for [API.Answers]. header holds names and values in turn.
func APIAnswer(status int, contentType, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Answers scripts the next answers, of which the last one repeats.
func (api *API) Answers(each ...http.HandlerFunc) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.got, api.answer = nil, func(w http.ResponseWriter, r *http.Request) {
		api.mu.Lock()
		next := each[min(max(len(api.got), 1), len(each))-1]
		api.mu.Unlock()
		next(w, r)
	}
}

// Took returns the requests since the last look, which must be n.
func (api *API) Took(t *testing.T, n int) []APIRequest {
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

// APIGate is Caddy in front of an API, and a client that it admits.
type APIGate struct {
	Client
	*API
	Caddy *Caddy
}

// DirectClient returns a client that is offered an API's operations as tools, and not code mode.
func DirectClient(caddy *Caddy, token string) Client {
	return caddy.Client(token).At(caddy.URL + DirectPath).In(Stateless)
}

// SaveDocument replaces a file in one step, so that a refresh never reads half of it.
func SaveDocument(t *testing.T, path, text string) string {
	t.Helper()
	testenv.Must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	testenv.Must(t, os.Rename(path+".new", path))
	return path
}

// SmallDocument has one operation, GET /<name>.
func SmallDocument(version, servers, name string) string {
	return `{"openapi":"3.0.3","info":{"title":"Small","version":"` + version + `"},"servers":[` +
		servers + `],"paths":{"/` + name + `":{"get":{"operationId":"` + name + `"}}}}`
}
