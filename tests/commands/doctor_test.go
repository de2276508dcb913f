package commands

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestDoctorPassesASoundDeployment(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, version string) {
		c := harness.Start(t, harness.Gate(harness.ConformanceServer(t, version), "read test_simple_text"))
		c.Env = append(c.Env, "KEY="+c.Key(t, "doctor", "read"))
		out, err := c.Run("mcp", "doctor", c.URL, "--key", "{env.KEY}")
		if err != nil || strings.Count("\n"+out, "\nok ") != 7 {
			t.Fatal(out, err)
		}
		harness.WantText(t, out, "1 tool listed, in revision "+version)
		out, err = c.Run("mcp", "doctor", c.URL, "--origin", "http://Localhost:5173/app/")
		testenv.Must(t, err)
		harness.WantText(t, out, "A page at http://localhost:5173 can connect")
		wantCommandFails(t, c, "doctor "+c.URL+"/mcp --key wrong", "FAIL  tools", "HTTP 401")
		wantCommandFails(t, c, "doctor "+c.URL+"/other", "FAIL  reachable", "MCP is at "+c.URL+"/mcp")
		wantCommandFails(t, c, "doctor "+c.URL+"/mcp --origin https://app.example.com", "origins app.example.com", "skip  tools")
	})
}

func TestDoctorFindsWhatAProxyBreaks(t *testing.T) {
	t.Parallel()
	server := harness.ConformanceServer(t, harness.Stateless)
	// Each is what a proxy that buffers does to an answer besides.
	for want, spoil := range map[string]func(*http.Request, *httptest.ResponseRecorder){
		"FAIL  streaming": func(*http.Request, *httptest.ResponseRecorder) {},
		"FAIL  challenge": func(_ *http.Request, w *httptest.ResponseRecorder) { w.Header().Del("WWW-Authenticate") },
		"FAIL  cors": func(_ *http.Request, w *httptest.ResponseRecorder) {
			w.Header().Add("Access-Control-Allow-Origin", "*")
		},
		"FAIL  resource": func(r *http.Request, w *httptest.ResponseRecorder) {
			if strings.HasPrefix(r.URL.Path, "/.well-known/") {
				w.Body.Reset()
				w.Body.WriteString("<html>")
			}
		},
		"FAIL  issuer": func(r *http.Request, w *httptest.ResponseRecorder) {
			text := strings.Replace(w.Body.String(), `"issuer":"http://`+r.Host, `"issuer":"http://`+r.Host+"/", 1)
			w.Body.Reset()
			w.Body.WriteString(text)
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			c := harness.New(t)
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				whole := httptest.NewRecorder()
				proxyTo(c.Addr).ServeHTTP(whole, r)
				spoil(r, whole)
				whole.Header().Del("Content-Length")
				maps.Copy(w.Header(), whole.Header())
				w.WriteHeader(whole.Code)
				_, _ = whole.Body.WriteTo(w)
			}))
			t.Cleanup(proxy.Close)
			c.Configure(t, "{$URL} {\nmcp "+proxy.URL+"\nreverse_proxy "+server+"\n}")
			c.Start(t)
			args := "doctor " + proxy.URL + "/mcp"
			if strings.HasSuffix(want, "streaming") {
				args += " --key " + c.Key(t, "doctor", "read")
			}
			wantCommandFails(t, c, args, want, "fix: ", "1 check failed")
			wantCommandFails(t, c, "doctor "+c.URL+"/mcp", "another site", "Write `mcp "+c.URL+"`")
		})
	}
}

func TestDoctorOfWhatIsNoGate(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	wantCommandFails(t, c, "doctor http://"+testenv.FreeAddr(t)+"/mcp", "FAIL  reachable", "Caddy is running")
	wantCommandFails(t, c, "doctor "+harness.NewUpstream(t).URL, "warn  challenge", "no token is served")
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(untrusted.Close)
	wantCommandFails(t, c, "doctor "+untrusted.URL, "certificate that clients trust")
	empty := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(empty.Close)
	wantCommandFails(t, c, "doctor "+empty.URL, "empty 200")
}
