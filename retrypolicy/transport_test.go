package retrypolicy_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// send returns the status and body of the answer to one request.
func send(t *testing.T, via http.RoundTripper, method, url string, body io.Reader) (int, string, error) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Idempotency-Key", "k")
	resp, err := (&http.Client{Transport: via}).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text), err
}

func TestTransportKeysOnTheVerb(t *testing.T) {
	for _, tc := range []struct {
		method       string
		body         io.Reader
		status, want int
	}{
		{"GET", strings.NewReader("x"), 503, 3},
		{"GET", strings.NewReader("x"), 500, 1},
		{"PUT", strings.NewReader("x"), 504, 1},
		{"DELETE", strings.NewReader("x"), 502, 1},
		{"POST", strings.NewReader("x"), 429, 3},
		{"POST", io.MultiReader(strings.NewReader("x")), 429, 1}, // cannot be rewound
	} {
		synctest.Test(t, func(t *testing.T) {
			var sent string
			base := roundTripFunc(func(r *http.Request) (*http.Response, error) {
				body, err := io.ReadAll(r.Body)
				sent += string(body)
				return &http.Response{StatusCode: tc.status, Body: io.NopCloser(strings.NewReader(sent))}, err
			})
			status, text, err := send(t, retrypolicy.Transport{Base: base}, tc.method, "http://api.test", tc.body)
			if want := strings.Repeat("x", tc.want); err != nil || status != tc.status || text != want || sent != want {
				t.Errorf("%s, %d: sent %q, got %d %q, %v; want %q", tc.method, tc.status, sent, status, text, err, want)
			}
		})
	}
}

func TestTransportIsCutOffAtTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begin := time.Now()
		_, _, err := send(t, retrypolicy.Transport{Base: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})}, "GET", "http://api.test", nil)
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(begin) != retrypolicy.Budget {
			t.Errorf("%v after %v", err, time.Since(begin))
		}
	})
}

func TestTransportRetriesAWriteWhoseHandshakeWasCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dials atomic.Int32
		base := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			ours, theirs := net.Pipe()
			return ours, theirs.Close()
		}}
		_, _, err := send(t, retrypolicy.Transport{Base: base}, "POST", "https://api.test", strings.NewReader("x"))
		if dials.Load() != 3 || retrypolicy.Classify(err).MayHaveActed() {
			t.Errorf("%d dials, %v", dials.Load(), err)
		}
	})
}

func TestNetHTTPDoesNotReplayAWrite(t *testing.T) {
	for method, body := range map[string]io.Reader{"POST": strings.NewReader("x"), "DELETE": nil} {
		var writes atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == method && r.Header.Get("Idempotency-Key") == "k" {
				writes.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		t.Cleanup(server.Close)
		via := retrypolicy.Transport{Base: server.Client().Transport}
		// net/http replays only on a connection that it has used before.
		if _, _, err := send(t, via, "GET", server.URL, nil); err != nil {
			t.Fatal(err)
		}
		_, _, err := send(t, via, method, server.URL, body)
		if err == nil || writes.Load() != 1 || !retrypolicy.Classify(err).MayHaveActed() {
			t.Errorf("%s arrived %d times: %v", method, writes.Load(), err)
		}
	}
}

// resetStreams speaks just enough HTTP/2 to answer each request with PROTOCOL_ERROR.
func resetStreams(conn net.Conn, requests *atomic.Int32) {
	defer conn.Close()
	if _, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings()
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		if frame.Header().Type == http2.FrameHeaders {
			requests.Add(1)
			_ = framer.WriteRSTStream(frame.Header().StreamID, http2.ErrCodeProtocol)
		}
	}
}

func TestHTTP2DoesNotReplayAWrite(t *testing.T) {
	for method, body := range map[string]io.Reader{"POST": strings.NewReader("x"), "DELETE": nil} {
		var writes atomic.Int32
		server := httptest.NewUnstartedServer(nil)
		server.EnableHTTP2 = true
		server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
			"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { resetStreams(conn, &writes) },
		}
		server.StartTLS()
		_, _, err := send(t, retrypolicy.Transport{Base: server.Client().Transport}, method, server.URL, body)
		server.CloseClientConnections()
		server.Close()
		if err == nil || writes.Load() != 1 || !retrypolicy.Classify(err).MayHaveActed() {
			t.Errorf("%s arrived %d times: %v", method, writes.Load(), err)
		}
	}
}

func TestTransportStaysOnItsHost(t *testing.T) {
	var hosts string
	_, _, err := send(t, retrypolicy.Transport{Base: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		hosts += r.URL.Host + " "
		to := map[string]string{"/a": "/b", "/b": "http://other.test/c"}[r.URL.Path]
		return &http.Response{StatusCode: 307, Header: http.Header{"Location": {to}}, Body: http.NoBody, Request: r}, nil
	})}, "GET", "http://api.test/a", nil)
	if hosts != "api.test api.test " || err == nil || !strings.Contains(err.Error(), "another host, other.test") {
		t.Errorf("asked %q: %v", hosts, err)
	}
}

func TestClassify(t *testing.T) {
	hangUp := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	plain, closed, untrusted := httptest.NewServer(hangUp), httptest.NewServer(hangUp), httptest.NewUnstartedServer(hangUp)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer plain.Close()
	defer untrusted.Close()
	closed.Close()

	for url, want := range map[string]bool{
		closed.URL:    true,
		untrusted.URL: true,
		strings.Replace(plain.URL, "http", "https", 1): true,
		plain.URL: false,
	} {
		// Without Client, which rewrites some errors.
		resp, err := new(http.Transport).RoundTrip(httptest.NewRequestWithContext(t.Context(), "POST", url, nil))
		if err == nil {
			resp.Body.Close()
			t.Fatalf("%s answered", url)
		}
		if got := retrypolicy.Classify(err); got.NeverSent != want || !errors.Is(got, err) {
			t.Errorf("%s: Classify(%v).NeverSent = %v", url, err, got.NeverSent)
		}
	}
	if !retrypolicy.Classify(&net.DNSError{IsNotFound: true}).NeverSent {
		t.Error("a failed lookup counts as sent")
	}
}
