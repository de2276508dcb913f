package merge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestQuestionsOfServersOfBothErasReachClientsOfBoth(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, harness.UpstreamSite(
		namedServer("old", harness.StdioLine(t, harness.Sessions)), namedServer("new", harness.StdioLine(t, harness.Stateless))))
	harness.BothEras(t, func(t *testing.T, version string) {
		older := harness.JoinAs(t, caddy, "ana", version, `{"elicitation":{}}`)
		newer := older
		older.Prefix, newer.Prefix = "old_", "new_"
		answerOlder, answerNewer := older.Question(t, "from old"), newer.Question(t, "from new")
		answerNewer(t, "for new").WantResult(t, "from new", "for new")
		reply := answerOlder(t, "for old").WantResult(t, "from old", "for old")
		harness.WantText(t, reply.Body, "notifications/progress")
	})
}

func TestEqualQuestionIDsGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "ask"), mockServer(t, "ask")
	release := make(chan struct{})
	for _, up := range []*harness.Upstream{a, b} {
		up.Handle("ask", func(x *harness.Exchange) {
			// A long question comes in pieces, and its id must change all the same.
			x.Event(`{"jsonrpc":"2.0","method":"elicitation/create","params":{"message":"` + harness.Filler(100_000) + `"},"id":1}`)
			x.Wait(release)
			x.Event(x.Response(harness.TextResult("done")))
		})
	}
	b.Handle(http.MethodGet, func(x *harness.Exchange) {
		x.Event(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
		x.Wait(nil)
	})
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a), urlServer("b", b)))
	ana := harness.JoinAs(t, caddy, "ana", harness.Sessions, `{"elicitation":{}}`)
	answer := func(stream *harness.Stream, method, word string) {
		id := rawjson.Get([]byte(awaitMessage(t, stream, method).Data), "id")
		ana.Post(t, `{"jsonrpc":"2.0","id":`+string(id)+`,"result":{"word":"`+word+`"}}`).WantStatus(t, http.StatusAccepted)
	}
	fromA, fromB := ana.Open(t, "tools/call", `{"name":"a_ask"}`), ana.Open(t, "tools/call", `{"name":"b_ask"}`)
	answer(fromB, "elicitation/create", "for b")
	answer(fromA, "elicitation/create", "for a")
	answer(listenForChanges(t, ana), "ping", "pong")
	for _, madeUp := range []string{`1`, `"c/1"`, `"a/1,\"method\":\"tools/call\""`} {
		ana.Post(t, `{"jsonrpc":"2.0","id":`+madeUp+`,"result":{"word":"made up"}}`).WantStatus(t, http.StatusAccepted)
	}
	close(release)
	fromA.Rest(t).WantResult(t, "done")

	for up, want := range map[*harness.Upstream]string{a: "for a", b: "for b,pong"} {
		var got []string
		for _, x := range up.Requests(http.MethodPost) {
			if x.Method == "" && string(x.ID) == "1" {
				got = append(got, rawjson.Text([]byte(x.Body), "result", "word"))
			}
		}
		if strings.Join(got, ",") != want {
			t.Errorf("want the answers %s, got %q", want, got)
		}
	}
}

func TestAResultStreamsThroughTheMerger(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		release := make(chan struct{})
		p.b.Handle("two", func(x *harness.Exchange) {
			head, tail, _ := strings.Cut(x.Response(harness.TextResult(harness.Filler(200_000)+"|end")), "|")
			x.Write(harness.JSONType, head)
			x.Wait(release)
			x.Write(harness.JSONType, tail)
		})
		// Open returns once the answer has begun, and the server ends it only after that.
		stream := p.join(t, "ana", version).Open(t, "tools/call", `{"name":"b_two"}`)
		close(release)
		stream.Rest(t).WantResult(t, "xend")
	})
}

func TestATaskIsRoutedToItsServer(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		created, path := `{"resultType":"task","taskId":"1"}`, []string{"result", "taskId"}
		if version == harness.Sessions {
			created, path = `{"task":{"taskId":"1"}}`, []string{"result", "task", "taskId"}
		}
		p.a.Handle("one", answerWith(created))
		p.b.Handle("two", answerWith(created))
		p.a.Handle("tasks/get", answerWith(`{"taskId":"1","status":"working"}`))
		p.b.Handle("tasks/get", answerWith(`{"taskId":"1","status":"completed"}`))
		ana, ben := p.join(t, "ana", version), p.join(t, "ben", version)
		for tool, status := range map[string]string{"a_one": "working", "b_two": "completed"} {
			id := rawjson.Text([]byte(ana.Call(t, tool, `{}`).Body), path...)
			harness.WantText(t, ana.Request(t, "tasks/get", `{"taskId":"`+id+`"}`).Body, status, `"taskId":"`+id+`"`)
			ben.Request(t, "tasks/get", `{"taskId":"`+id+`"}`).WantError(t, http.StatusOK, -32602, "Task not found")
		}
		harness.WantText(t, p.a.WantRequests(t, "tasks/get", 1)[0].Body, `"taskId":"1"`)
	})
}

func TestAnOlderClientsOwnMessagesAreRouted(t *testing.T) {
	t.Parallel()
	a, b := mockServer(t, "one"), mockServer(t, "two")
	b.Handle("two", func(x *harness.Exchange) {
		x.Write(harness.SSEType, "id: 41\ndata: "+progressOf("token", "working")+"\n\n")
		x.Wait(nil)
	})
	b.Handle(http.MethodGet, func(x *harness.Exchange) {
		x.Event(`{"jsonrpc":"2.0","id":1,"result":` + harness.TextResult("after "+x.HTTP.Header.Get("Last-Event-Id")) + `}`)
	})
	caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", a), urlServer("b", b)))
	ana := harness.JoinAs(t, caddy, "ana", harness.Sessions, "{}")
	event := ana.Begin(t, "b_two", `{}`, "token", "").WantEvent(t, "notifications/progress")

	ana.Post(t, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).WantStatus(t, http.StatusAccepted)
	b.WantRequests(t, "notifications/cancelled", 1)
	a.WantRequests(t, "notifications/cancelled", 0)
	ana.With("Last-Event-Id", event.ID).Do(t, http.MethodGet, "").WantResult(t, "after 41")

	ana.Request(t, "logging/setLevel", `{"level":"error"}`).WantResult(t)
	ana.Call(t, "a_one", `{}`).WantResult(t)
	testenv.Eventually(t, "both servers to be told the level", func() bool {
		return len(a.Requests("logging/setLevel")) == 1 && len(b.Requests("logging/setLevel")) == 1
	})
}
