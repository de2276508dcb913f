package merge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// wantAuthorization checks the Authorization of every request that a server has had, and that it has had one.
func wantAuthorization(t *testing.T, name string, up *harness.Upstream, want string) {
	t.Helper()
	requests := up.Requests("")
	if len(requests) == 0 {
		t.Errorf("%s has had no request", name)
	}
	for _, x := range requests {
		if got := x.HTTP.Header.Get("Authorization"); got != want {
			t.Errorf("%s was sent the Authorization %q with %s %s, want %q", name, got, x.HTTP.Method, x.Method, want)
		}
	}
}

func TestAServerGetsTheClientsAuthorizationOnlyIfItsConfigAsks(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, version string) {
		t.Parallel()
		plain, asking, alone := mockServer(t, "one"), mockServer(t, "one"), mockServer(t, "one")
		events := harness.NewUpstream(t)
		events.Handle(http.MethodGet, harness.AnswerStatus(http.StatusNotFound))
		api := harness.NewAPI(t)
		api.Answers(harness.APIAnswer(http.StatusOK, harness.JSONType, `["x"]`))
		servers := strings.Join([]string{
			plainServer("plain", plain),
			urlServer("asking", asking),
			namedServer("events", "upstream sse "+events.URL+"/sse"),
			filesServer("files", api),
		}, "\n")
		caddy := harness.Start(t, harness.UpstreamSite(
			"endpoint /mcp {\n"+servers+"\n}",
			"endpoint /alone {\nupstream "+alone.URL+"\n}"))

		ana := harness.JoinAs(t, caddy, "ana", version, "{}")
		ana.List(t).WantResult(t)
		ana.Call(t, "plain_one", `{}`).WantResult(t)
		ana.Call(t, "asking_one", `{}`).WantResult(t)
		ana.Call(t, "events_one", `{}`)
		listFiles := harness.CodeArguments(`codemode.request({ method: "GET", path: "/files" })`)
		ana.Call(t, "files_execute", listFiles).WantResult(t)
		caddy.Client("ana").At(caddy.URL+"/alone").Call(t, "one", `{}`).WantResult(t)

		wantAuthorization(t, "a server at a URL", plain, "")
		wantAuthorization(t, "an HTTP+SSE server", events, "")
		wantAuthorization(t, "a server whose config asks", asking, "Bearer ana")
		wantAuthorization(t, "an upstream outside any block", alone, "Bearer ana")
		if got := api.Took(t, 1)[0].Header.Get("Authorization"); got != "" {
			t.Errorf("an API was sent the Authorization %q", got)
		}
	})
}

func TestCallersAreToldApartByAnAuthorizationThatNoServerGets(t *testing.T) {
	t.Parallel()
	up, other := mockServer(t), mockServer(t)
	for _, server := range []*harness.Upstream{up, other} {
		describeAs(server, `"capabilities":{"tools":{},"resources":{}}`)
		server.Handle("resources/list", answerWith(`{"resources":[]}`))
		server.Handle("resources/templates/list", answerWith(`{"resourceTemplates":[]}`))
	}
	up.SetTools(harness.Tool("start", "read"), harness.Tool("find", "read"), harness.Tool("erase", "delete"))
	up.Handle("start", answerWith(`{"resultType":"task","taskId":"1"}`))
	up.Handle("tasks/get", answerWith(`{"taskId":"1","status":"working"}`))
	up.Handle("find", answerWith(`{"content":[{"type":"resource_link","uri":"memo://1","name":"memo"}]}`))
	up.Handle("resources/read", answerWith(`{"contents":[{"uri":"memo://1","text":"the memo"}]}`))
	caddy := harness.Start(t, harness.UpstreamSite("ceiling delete", "confirm delete",
		plainServer("a", up), plainServer("b", other)))
	ana, ben := caddy.Client("ana").In(harness.Stateless), caddy.Client("ben").In(harness.Stateless)

	t.Run("a session", func(t *testing.T) {
		inSession := harness.JoinAs(t, caddy, "ana", harness.Sessions, "{}")
		inSession.List(t).WantResult(t)
		inSession.With("Authorization", "Bearer ben").List(t).WantStatus(t, http.StatusNotFound)
	})
	t.Run("a task", func(t *testing.T) {
		id := rawjson.Text([]byte(ana.Call(t, "a_start", `{}`).Body), "result", "taskId")
		task := `{"taskId":"` + id + `"}`
		harness.WantText(t, ana.Request(t, "tasks/get", task).Body, "working")
		ben.Request(t, "tasks/get", task).WantError(t, http.StatusOK, -32602, "Task not found")
	})
	t.Run("a link", func(t *testing.T) {
		const read = `{"uri":"memo://1"}`
		ana.Call(t, "a_find", `{}`).WantResult(t)
		harness.WantText(t, ana.Request(t, "resources/read", read).Body, "the memo")
		ben.Request(t, "resources/read", read)
		up.WantRequests(t, "resources/read", 1)
	})
	t.Run("an approval", func(t *testing.T) {
		yes := harness.Answering(t, harness.CallWithElicitation(t, ana, "a_erase", `{}`, ""), "accept")
		harness.CallWithElicitation(t, ben, "a_erase", `{}`, yes).WantToolError(t, "not for this caller")
		harness.CallWithElicitation(t, ana, "a_erase", `{}`, yes).WantResult(t, "called erase")
	})
}
