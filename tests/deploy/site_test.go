package deploy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// busyCaddyfile is one that was there before the gate: only the snippet guard and its import are new.
const busyCaddyfile = `
(common) {
	encode zstd gzip {
		minimum_length 1
	}
	header X-Site {args[0]}
	log {
		output file {args[0]}.log
	}
}

(guard) {
	mcp {args[0]} {
		sign_in owner {env.PASSPHRASE}
		public /static/*
	}
}

http://blog.test:{$PORT} {
	import common blog
	respond "the blog at {path}"
}

http://localhost:{$PORT} {
	import guard http://localhost:{$PORT}
	reverse_proxy {$HELPDESK}
}

{$URL} {
	import common desk
	handle /static/* {
		respond "a static file"
	}
	handle {
		reverse_proxy {$HELPDESK}
	}
	handle_errors {
		respond "a pretty error page"
	}
	import guard {$URL}
}
`

func TestSiteAmongOthers(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, busyCaddyfile, "HELPDESK="+harness.Helpdesk(t))
	wantMainJob(t, caddy.URL)
	get := func(host, path string) *harness.Reply {
		return harness.Client{URL: caddy.URL + path}.With("Host", host).Do(t, http.MethodGet, "")
	}
	for _, path := range []string{"/mcp", "/authorize", "/.well-known/oauth-authorization-server"} {
		harness.WantText(t, get("blog.test", path).Body, "the blog at "+path)
	}
	harness.WantText(t, get(caddy.Addr, "/static/a.css").Body, "a static file")
	get(caddy.Addr, "/elsewhere").WantStatus(t, http.StatusNotFound)
	harness.WantText(t, get(caddy.Addr, "/mcp").WantStatus(t, http.StatusUnauthorized).Header.Get("X-Site"), "desk")

	// Both gates use one store, and yet a token is for one of them.
	grant := caddy.SignIn(t, harness.Passphrase, "read")
	caddy.Client(grant.AccessToken).With("Host", "localhost").List(t).WantStatus(t, http.StatusUnauthorized)
	caddy.Client(grant.AccessToken).List(t).WantStatus(t, http.StatusOK)

	caddy.Stop(t)
	log, err := os.ReadFile(filepath.Join(caddy.Dir, "desk.log"))
	testenv.Must(t, err)
	harness.WantText(t, string(log), `"uri":"/mcp"`, `"user_id":"owner"`, `"uri":"/token"`)
	harness.WantNoText(t, string(log), grant.AccessToken, grant.RefreshToken, harness.Passphrase)
}

func TestSiteWithTracing(t *testing.T) {
	t.Parallel()
	var exported atomic.Bool
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if spans, _ := io.ReadAll(r.Body); strings.Contains(string(spans), "at-the-gate") {
			exported.Store(true)
		}
	}))
	t.Cleanup(collector.Close)
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr+"\ntracing {\nspan at-the-gate\n}",
		"sign_in off", "endpoint /mcp", "endpoint /direct {\nupstream "+up.URL+"/mcp\n}"),
		"OTEL_TRACES_EXPORTER=otlp", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf", "OTEL_BSP_SCHEDULE_DELAY=50",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+collector.URL+"/v1/traces")

	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for _, path := range []string{"/mcp", "/direct"} {
		harness.WantReach(t, caddy.Client("").At(caddy.URL+path).With("Traceparent", "00-"+trace+"-"+parent+"-01"),
			up, harness.Items, harness.Items[:1])
		passedOn := up.Requests("tools/call")[0].HTTP.Header.Get("Traceparent")
		harness.WantText(t, passedOn, trace)
		harness.WantNoText(t, passedOn, parent)
	}
	testenv.Eventually(t, "a span at the collector", exported.Load)
}
