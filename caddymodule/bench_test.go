package caddymodule

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddy-reach/caddy-reach/internal/admin/status"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// instant is an upstream that takes no time.
type instant struct{}

var (
	instantList   = []byte(`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"get_ticket","annotations":{"readOnlyHint":true}}]}}`)
	instantResult = []byte(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"Cannot reset my password"}],"resultType":"complete"}}`)
)

func (instant) Send(_ context.Context, req *upstream.Request, sink upstream.Sink) error {
	if req.Method() == wire.ToolsList {
		return upstream.Answer(sink, upstream.OK, instantList)
	}
	_ = req.HTTPHeader()
	return upstream.Answer(sink, upstream.OK, instantResult)
}

// reusedWriter leaves out what net/http would spend on the response.
type reusedWriter struct {
	header http.Header
	body   []byte
}

func (w *reusedWriter) Header() http.Header { return w.header }
func (*reusedWriter) WriteHeader(int)       {}
func (w *reusedWriter) Write(p []byte) (int, error) {
	w.body = p
	return len(p), nil
}

// BenchmarkOwnWork is all that the gate adds to a small call: token, parse,
// decision, headers, scan of the result, metrics, and encoding the audit line.
func BenchmarkOwnWork(b *testing.B) {
	const site = "http://localhost"
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	store, err := oauthsrv.OpenStore(b.Context(), oauthsrv.StoreConfig{DSN: filepath.Join(b.TempDir(), "store.db")})
	check(err)
	defer store.Close()
	server, err := oauthsrv.New(b.Context(), oauthsrv.Config{Issuer: site, Store: store, OwnerPassphrase: "long enough", Resources: []oauthsrv.Resource{{Path: "/mcp"}}})
	check(err)
	key, err := store.CreateKey(b.Context(), site, oauthsrv.APIKey{Name: "ci", Endpoint: "/mcp", Ceiling: policy.CeilingRead})
	check(err)
	pol, err := policy.New(policy.Config{})
	check(err)
	m, err := newMetrics(prometheus.NewRegistry())
	check(err)
	audit := zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(io.Discard), zap.InfoLevel))
	o := &observer{metrics: m, activity: new(status.Activity), audit: audit, endpoint: site + "/mcp", ownsIdentity: true}
	endpoint := &ingress.Endpoint{
		Path: "/mcp", Auth: bearerAuth{server}, Observer: o, MaxBody: ingress.DefaultMaxBody,
		Next: gate.New(gate.Config{Policy: pol, Upstream: instant{}, Observe: o.ended, Logger: slog.New(slog.DiscardHandler)}),
	}

	message := []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_ticket","arguments":{"id":1},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	body := bytes.NewReader(message)
	repl, unused := caddy.NewReplacer(), caddy.NewReplacer()
	r := httptest.NewRequestWithContext(context.WithValue(b.Context(), caddy.ReplacerCtxKey, repl), http.MethodPost, "/mcp", body)
	r.Header = http.Header{
		"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "User-Agent": {"bench"},
		wire.HeaderVersion: {wire.Modern}, wire.HeaderMethod: {wire.ToolsCall}, wire.HeaderName: {"get_ticket"},
	}
	w := &reusedWriter{header: http.Header{}}
	b.ReportAllocs()
	for b.Loop() {
		body.Reset(message)
		*repl = *unused // Caddy makes one for each request
		endpoint.Serve(r.Context(), w, r, "/mcp")
		if !bytes.Equal(w.body, instantResult) {
			b.Fatalf("%s", w.body)
		}
	}
}
