package interact

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const elicit = "elicitation/create"

// transcript is a sink that keeps each event as text.
type transcript struct {
	mu     sync.Mutex
	events []string
}

func (*transcript) Start(upstream.Head) error { return nil }
func (*transcript) Flush() error              { return nil }

func (s *transcript) Write(p sse.Part) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p.Data) == 0 {
		p.Data = p.Fields
	}
	s.events = append(s.events, string(p.Data))
	return nil
}

// want returns the last event, once all is quiet.
func (s *transcript) want(t *testing.T, text string) []byte {
	t.Helper()
	time.Sleep(batchWindow)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.events) == 0 || !strings.Contains(s.events[len(s.events)-1], text) {
		t.Fatalf("want %q last in %q", text, s.events)
	}
	return []byte(s.events[len(s.events)-1])
}

func request(t *testing.T, caller, body string) *upstream.Request {
	t.Helper()
	m, err := wire.Parse([]byte(`{"jsonrpc":"2.0",` + body + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return &upstream.Request{Message: m, Version: m.Version, Caller: &policy.Caller{ID: caller}}
}

func olderCall(t *testing.T) *upstream.Request {
	t.Helper()
	return request(t, "ana", `"id":1,"method":"tools/call","params":{"name":"t"}`)
}

func modernCall(t *testing.T, more string) *upstream.Request {
	t.Helper()
	meta := wire.Meta(nil, wire.Modern, []byte(`{"elicitation":{}}`), nil)
	return request(t, "ana", `"id":1,"method":"tools/call","params":{"name":"t","_meta":`+string(meta)+more+`}`)
}

// asker returns a job that asks n questions in turn, and the channel on which it tells how it ended.
func asker(n int) (Job, chan error) {
	ended := make(chan error, 1)
	return func(ctx context.Context, client upstream.Client) (_ []byte, err error) {
		defer func() { ended <- err }()
		answers := make([][]byte, n)
		for i := range answers {
			answers[i], err = client.Ask(ctx, elicit, []byte("{}"))
			if err != nil {
				return nil, err
			}
		}
		return rawjson.Object(rawjson.M("answers", rawjson.Array(answers...))), nil
	}, ended
}

func start(ctx context.Context, p *PendingInput, req *upstream.Request, job Job) *transcript {
	sink := new(transcript)
	go func() { _ = p.Run(ctx, req, sink, job) }()
	return sink
}

func TestOlderClientIsAskedOnTheStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pending PendingInput
		job, _ := asker(1)
		sink := start(t.Context(), &pending, olderCall(t), job)
		response := `"id":` + string(rawjson.Get(sink.want(t, elicit), "id")) + `,"result":{"a":1}`
		time.Sleep(keepAlive)
		sink.want(t, "keep-alive")
		deliver := func(caller string) bool { return pending.Deliver(request(t, caller, response)) }
		if deliver("ben") || !deliver("ana") || deliver("ana") {
			t.Error("want the answer taken from its caller only, and once")
		}
		time.Sleep(2 * keepAlive)
		sink.want(t, `"answers":[{"a":1}]`)
	})
}

func TestModernClientIsAskedInRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pending PendingInput
		job, _ := asker(2)
		round := start(t.Context(), &pending, modernCall(t, ""), job).want(t, `"q1"`)
		for _, step := range []struct{ responses, want string }{
			{`{"other":{}}`, `"q1"`}, {`{"q1":{"a":1}}`, `"q2"`}, {`{"q2":{"b":2}}`, `"answers":[{"a":1},{"b":2}],"resultType":"complete"`},
		} {
			time.Sleep(time.Minute)
			more := fmt.Sprintf(`,"inputResponses":%s,"requestState":%s`, step.responses, rawjson.Get(round, "result", "requestState"))
			round = start(t.Context(), &pending, modernCall(t, more), nil).want(t, step.want)
		}
	})
}

func TestQuestionsAskedTogetherShareARound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pending PendingInput
		defer pending.Close()
		start(t.Context(), &pending, modernCall(t, ""), func(ctx context.Context, client upstream.Client) ([]byte, error) {
			var asking sync.WaitGroup
			for range 3 {
				asking.Go(func() { _, _ = client.Ask(ctx, elicit, nil) })
				time.Sleep(time.Millisecond)
			}
			asking.Wait()
			return nil, ctx.Err()
		}).want(t, `"q3"`)
	})
}

func TestNoJobWaitsForEver(t *testing.T) {
	for name, req := range map[string]*upstream.Request{"older": olderCall(t), "modern": modernCall(t, "")} {
		for _, closes := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " closes=", closes), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var pending PendingInput
					job, ended := asker(1)
					began, want := time.Now(), AnswerTimeout
					start(t.Context(), &pending, req, job).want(t, elicit)
					if closes {
						pending.Close()
						want = time.Since(began)
					}
					if err := <-ended; err == nil || time.Since(began) != want {
						t.Errorf("ended with %v after %v, want an error after %v", err, time.Since(began), want)
					}
					time.Sleep(batchWindow)
					synctest.Wait()
					if len(pending.parked)+len(pending.questions) > 0 {
						t.Error("it is still kept")
					}
				})
			})
		}
	}
}

func TestClientThatLeavesEndsItsJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan error)
		start(ctx, new(PendingInput), modernCall(t, ""), func(ctx context.Context, client upstream.Client) ([]byte, error) {
			<-ctx.Done()
			_, err := client.Ask(t.Context(), elicit, nil)
			ended <- err
			return nil, err
		})
		leave()
		if err := <-ended; !errors.Is(err, ErrGone) {
			t.Errorf("a late question got %v", err)
		}
	})
}

// poller is a modern server that always wants another round, until it fails with an error.
type poller struct {
	rounds int
	then   error
}

func (p *poller) Send(_ context.Context, req *upstream.Request, sink upstream.Sink) error {
	p.rounds++
	if p.rounds > 1 && p.then != nil {
		return p.then
	}
	return upstream.Answer(sink, upstream.OK, wire.Result(req.Message.ID, []byte(`{"resultType":"input_required","requestState":"s"}`)))
}

func TestCallEndsEndlessRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := new(poller)
		if _, err := Call(t.Context(), server, modernCall(t, ""), nil); err == nil || server.rounds != maxRounds {
			t.Errorf("got %v after %d rounds", err, server.rounds)
		}
	})
}

func TestLaterRoundIsNeverReportedAsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, failure := range []error{
			&retrypolicy.Failure{NeverSent: true},
			&retrypolicy.Failure{Status: http.StatusTooManyRequests},
			wire.Errorf(http.StatusServiceUnavailable, wire.CodeInternal, "Nothing was sent."),
		} {
			_, err := Call(t.Context(), &poller{then: failure}, modernCall(t, ""), nil)
			if f, ok := errors.AsType[*retrypolicy.Failure](err); !ok || !f.MayHaveActed() || errors.As(err, new(*wire.Error)) {
				t.Errorf("%v became %v", failure, err)
			}
		}
	})
}
