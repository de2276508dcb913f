package ingress

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`

// fixture is an endpoint, and what stands on both sides of it.
type fixture struct {
	Endpoint
	revoked atomic.Bool
	arrived []*upstream.Request
}

func newFixture() *fixture {
	f := new(fixture)
	f.Endpoint = Endpoint{
		Path: "/mcp", Next: f, Auth: f, Observer: f, MaxBody: 1024,
		Origins: Origins{"app.example"}, Sessions: NewSessions([]byte("key")), Streams: new(Streams),
	}
	return f
}

// Authenticate takes the Authorization header for the caller's name.
func (f *fixture) Authenticate(r *http.Request, _ string) (*policy.Caller, *wire.Error) {
	if f.revoked.Load() {
		return nil, wire.Errorf(http.StatusUnauthorized, wire.CodeRefused, "revoked")
	}
	return &policy.Caller{ID: r.Header.Get("Authorization")}, nil
}

func (*fixture) Identified(*http.Request, *upstream.Request) {}
func (*fixture) Rejected(int)                                {}
func (*fixture) Streams(int)                                 {}

func (f *fixture) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	f.arrived = append(f.arrived, req)
	if req.Listens() {
		<-ctx.Done()
		return ctx.Err()
	}
	head := upstream.Head{Status: http.StatusOK, Session: "the-servers-own"}
	return upstream.Answer(sink, head, wire.Result(req.Message.ID, []byte("{}")))
}

// serve makes a request. header holds names and values in turn.
func (f *fixture) serve(t *testing.T, method, body string, header ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(t.Context(), method, "/mcp", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	f.Serve(r.Context(), w, r, "/mcp")
	return w
}

func TestWhatIsRefusedGoesNoFurther(t *testing.T) {
	for name, c := range map[string]struct {
		body   string
		header []string
		status int
	}{
		"a foreign origin":   {ping, []string{"Origin", "https://other.example"}, http.StatusForbidden},
		"a form":             {ping, []string{"Content-Type", "text/plain"}, http.StatusUnsupportedMediaType},
		"a compressed body":  {ping, []string{"Content-Encoding", "gzip"}, http.StatusUnsupportedMediaType},
		"a long body":        {ping + strings.Repeat(" ", 1024), nil, http.StatusRequestEntityTooLarge},
		"a batch":            {"[" + ping + "]", nil, http.StatusBadRequest},
		"a header that lies": {ping, []string{"Mcp-Method", "tools/list"}, http.StatusBadRequest},
		"a raw session id":   {ping, []string{"Mcp-Session-Id", "the-servers-own"}, http.StatusNotFound},
	} {
		f := newFixture()
		w := f.serve(t, http.MethodPost, c.body, c.header...)
		if w.Code != c.status || len(f.arrived) != 0 {
			t.Errorf("%s: got HTTP %d, and %d requests went on", name, w.Code, len(f.arrived))
		}
	}
}

func TestASessionOpensOnlyForItsCaller(t *testing.T) {
	f := newFixture()
	initialize := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{"elicitation":{}}}}`
	id := f.serve(t, http.MethodPost, initialize, "Authorization", "ana").Header().Get("Mcp-Session-Id")

	if w := f.serve(t, http.MethodPost, ping, "Authorization", "ben", "Mcp-Session-Id", id); w.Code != http.StatusNotFound {
		t.Errorf("another caller got HTTP %d", w.Code)
	}
	w := f.serve(t, http.MethodPost, ping, "Authorization", "ana", "Mcp-Session-Id", id)
	last := f.arrived[len(f.arrived)-1]
	if w.Header().Get("Mcp-Session-Id") != id || last.Session != "the-servers-own" || !last.Elicits {
		t.Errorf("its own caller got %v, and the server %+v", w.Header(), last)
	}
}

func TestAListeningStreamEndsWithItsAccessOrItsConfig(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"revocation": func(f *fixture) { f.revoked.Store(true) },
		"reload":     func(f *fixture) { f.Endpoint.Streams.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture()
			var ended atomic.Bool
			go func() {
				f.serve(t, http.MethodGet, "")
				ended.Store(true)
			}()
			time.Sleep(time.Hour)
			if ended.Load() {
				t.Fatalf("%s: the stream ended by itself", name)
			}
			end(f)
			time.Sleep(recheckEvery)
			synctest.Wait()
			if !ended.Load() {
				t.Errorf("%s: the stream goes on", name)
			}
		})
	}
}
