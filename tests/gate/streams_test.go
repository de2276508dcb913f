package gate

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// The upstream goes on only when the client has the last piece, so anything
// that is held back stalls the test.
func TestEachEventArrivesAtOnce(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	client := harness.Start(t, harness.Gate(up.Addr+"\nencode gzip", "sign_in off")).Client("").With("Accept-Encoding", "gzip")
	pieces := []string{
		"data: " + harness.Progress + "\n\n", ": keep alive\n",
		"data: " + harness.Progress + "\r\n\r\n", "data: " + harness.Progress + "\n\n",
	}
	next := make(chan struct{})
	up.Handle("read_item", func(x *harness.Exchange) {
		for _, piece := range pieces {
			x.Write(harness.SSEType, piece)
			x.Wait(next)
		}
		x.Event(x.Response(harness.TextResult("done")))
	})

	stream := client.Open(t, "tools/call", `{"name":"read_item"}`)
	var body io.Reader = stream.Body
	if stream.Header.Get("Content-Encoding") == "gzip" {
		unzipped, err := gzip.NewReader(body)
		testenv.Must(t, err)
		body = unzipped
	}
	for _, piece := range pieces {
		got := make([]byte, len(piece))
		_, err := io.ReadFull(body, got)
		testenv.Must(t, err)
		harness.WantText(t, string(got), piece)
		next <- struct{}{}
	}
	rest, err := io.ReadAll(body)
	testenv.Must(t, err)
	harness.WantText(t, string(rest), "done")
}

func TestLargeResultIsNotBuffered(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	for contentType, frame := range map[string][2]string{harness.JSONType: {"", ""}, harness.SSEType: {"data: ", "\n\n"}} {
		release := make(chan struct{})
		g.Upstream.Handle("read_item", func(x *harness.Exchange) {
			whole := frame[0] + x.Response(harness.TextResult(harness.Filler(1<<20))) + frame[1]
			x.Write(contentType, whole[:1<<19])
			x.Wait(release)
			x.Write(contentType, whole[1<<19:])
		})
		stream := g.Open(t, "tools/call", `{"name":"read_item"}`)
		_, err := io.CopyN(io.Discard, stream.Body, 1<<18)
		testenv.Must(t, err)
		close(release)
		_, err = io.CopyN(io.Discard, stream.Body, 3<<18)
		testenv.Must(t, err)
	}
}

func TestLongCallIsNotCutOff(t *testing.T) {
	testenv.Slow(t, "it waits 90 s")
	up := harness.NewUpstream(t)
	client := harness.Start(t, harness.Gate(up.Addr+"\nencode gzip", "sign_in off", "ceiling write")).Client("")
	up.Handle("tools/call", func(x *harness.Exchange) {
		chatty := x.Params.Name == "read_item"
		for range 18 {
			if chatty {
				x.Event(harness.Progress)
			}
			select {
			case <-time.After(5 * time.Second): // only real time can run into one of Caddy's timeouts
			case <-x.HTTP.Context().Done():
				return
			}
		}
		x.Event(x.Response(harness.TextResult("done")))
	})
	// The calls start before this test waits its turn, so that they run beside all the others.
	answers := make(chan string, 2)
	for _, tool := range []string{"read_item", "write_item"} {
		req := client.In(harness.Sessions).NewRequest(t, http.MethodPost, strings.NewReader(harness.CallOf(tool)))
		go func() {
			resp, err := (&http.Client{Timeout: 90*time.Second + testenv.Patience}).Do(req)
			if err != nil {
				answers <- err.Error()
				return
			}
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			answers <- string(body)
		}()
	}
	t.Parallel()
	harness.WantText(t, <-answers, `"done"`)
	harness.WantText(t, <-answers, `"done"`)
	up.WantRequests(t, "tools/call", 2)
}

func TestFailureAfterTheStreamBegan(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write")
	for name, rest := range map[string]func(*harness.Exchange){
		"cut":   (*harness.Exchange).HangUp,
		"ended": func(*harness.Exchange) {},
		"cut in an event": func(x *harness.Exchange) {
			x.Write(harness.SSEType, `data: {"jsonrpc":"2.0","res`)
			x.HangUp()
		},
		"cut in a large event": func(x *harness.Exchange) {
			x.Write(harness.SSEType, `data: {"jsonrpc":"2.0","result":{"content":[{"text":"`+harness.Filler(200_000))
			x.HangUp()
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, tool := range []string{"read_item", "write_item"} {
				g.Upstream.Forget()
				began := make(chan struct{})
				g.Upstream.Handle(tool, func(x *harness.Exchange) {
					x.Event(harness.Progress)
					x.Wait(began)
					rest(x)
				})
				stream := g.In(harness.Sessions).Send(t, http.MethodPost, strings.Replace(harness.CallOf(tool), `"id":1`, `"id":"mine"`, 1))
				stream.WantEvent(t, harness.Progress)
				close(began)

				reply := stream.Rest(t)
				if string(reply.ID) != `"mine"` || reply.Error == nil && !reply.Result.IsError {
					t.Fatalf("want a failure with the request's id, got %s", reply)
				}
				if tool == "write_item" {
					reply.WantToolError(t, unknownOutcome)
				}
				g.Upstream.WantRequests(t, "tools/call", 1)
			}
		})
	}
}

func TestClientThatLeavesCancelsItsCall(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("read_item", harness.HoldStream)
	g.Open(t, "tools/call", `{"name":"read_item"}`).Body.Close()
	call := g.Upstream.WantRequests(t, "read_item", 1)[0].HTTP.Context()
	testenv.Eventually(t, "the upstream's request to end", func() bool { return call.Err() != nil })
}

// With sessions, a server may end a call's stream early and let the client come
// back for the rest. That is no failure.
func TestCallResumedOnAGETStream(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write")
	session := g.Initialize(t)
	const priming = "id: e-1\nretry: 10\ndata: \n\n"
	g.Upstream.Handle("write_item", func(x *harness.Exchange) { x.Write(harness.SSEType, priming) })
	g.Upstream.Handle("GET", func(x *harness.Exchange) {
		x.Event(`{"jsonrpc":"2.0","id":1,"result":` + harness.TextResult("after "+x.HTTP.Header.Get("Last-Event-ID")) + `}`)
	})

	if reply := session.Post(t, harness.CallOf("write_item")); reply.Body != priming {
		t.Errorf("want only the priming event, got %s", reply)
	}
	session.With("Last-Event-ID", "e-1").Do(t, http.MethodGet, "").WantResult(t, "after e-1")
	g.Upstream.WantRequests(t, "write_item", 1)
}
