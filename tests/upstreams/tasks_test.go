package upstreams

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const relatedTask = "io.modelcontextprotocol/related-task"

func TestATaskBelongsToItsCaller(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, version string) {
		t.Parallel()
		g := harness.KeyedGate(t, "ceiling delete")
		created, path := `{"resultType":"task","taskId":"t-1","status":"working"}`, []string{"result", "taskId"}
		if version == harness.Sessions {
			created, path = `{"task":{"taskId":"t-1","status":"working"}}`, []string{"result", "task", "taskId"}
		}
		g.Upstream.Handle("delete_item", func(x *harness.Exchange) { x.Result(created) })
		g.Upstream.Handle("tasks/get", func(x *harness.Exchange) {
			x.Result(`{"result":` + harness.TextResult(harness.Filler(200_000)) + `,"taskId":"t-1"}`)
		})
		ana := g.In(version)
		ben := g.Caddy.Client(g.Caddy.Key(t, "ben", "read")).In(version)
		id := jsonText(t, ana.Call(t, "delete_item", `{}`).Body, path...)

		g.Upstream.Forget()
		methods := []string{"tasks/get", "tasks/result", "tasks/update", "tasks/cancel"}
		for _, method := range methods {
			for _, guess := range []string{`"t-1"`, `"` + id + `"`, `["t-1"]`} {
				ben.Request(t, method, `{"taskId":`+guess+`}`).WantError(t, http.StatusOK, -32602, "Task not found")
			}
		}
		g.Upstream.WantRequests(t, "", 0)

		g.Caddy.Restart(t)
		for _, method := range methods {
			ana.Request(t, method, `{"taskId":"`+id+`"}`).WantResult(t)
			harness.WantText(t, g.Upstream.WantRequests(t, method, 1)[0].Body, `"taskId":"t-1"`)
		}
		reply := ana.With("Mcp-Name", id).Request(t, "tasks/get", `{"taskId":"`+id+`"}`)
		if got := jsonText(t, reply.Body, "result", "taskId"); got != id {
			t.Errorf("the task %s came back as %s", id, got)
		}
		if got := g.Upstream.Requests("tasks/get")[1].HTTP.Header.Get("Mcp-Name"); version == harness.Stateless && got != "t-1" {
			t.Errorf("the upstream got Mcp-Name %q", got)
		}
	})
}

func TestNoOtherMessageReachesAnothersTask(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("read_item", func(x *harness.Exchange) { x.Result(`{"resultType":"task","taskId":"t-1"}`) })
	g.Upstream.Handle("subscriptions/listen", func(x *harness.Exchange) {
		x.Event(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"notifications":{"taskIds":["t-1"]}}}`)
		x.Event(`{"jsonrpc":"2.0","method":"notifications/tasks","params":{"taskId":"t-1","status":"completed"}}`)
	})
	ana, ben := g.As("ana"), g.As("ben")
	id := jsonText(t, ana.Call(t, "read_item", `{}`).Body, "result", "taskId")
	related := `{"jsonrpc":"2.0","id":1,"method":"ping","params":{"_meta":{"` + relatedTask + `":{"taskId":%q}}}}`

	g.Upstream.Forget()
	for _, guess := range []string{"t-1", id} {
		for _, filter := range []string{
			`"notifications":{"taskIds":[%q]}`, `"notifications":{"TaskIDs":[%q]}`, `"Notifications":{"taskIds":[%q]}`,
		} {
			ben.Request(t, "subscriptions/listen", "{"+fmt.Sprintf(filter, guess)+"}")
		}
		ben.In(harness.Sessions).Post(t, fmt.Sprintf(related, guess)).WantResult(t)
	}
	for _, x := range g.Upstream.WantRequests(t, "", 8) {
		harness.WantNoText(t, x.Body, "t-1")
	}

	g.Upstream.Forget()
	stream := ana.Open(t, "subscriptions/listen", `{"notifications":{"taskIds":["`+id+`"]}}`)
	stream.WantEvent(t, "acknowledged", `["`+id+`"]`)
	stream.WantEvent(t, "completed", `"`+id+`"`)
	ana.In(harness.Sessions).Post(t, fmt.Sprintf(related, id)).WantResult(t)
	for _, x := range g.Upstream.WantRequests(t, "", 2) {
		harness.WantText(t, x.Body, `"t-1"`)
	}
}

func TestARealClientFollowsARealServersTask(t *testing.T) {
	t.Parallel()
	line := harness.ExecLine(testenv.NPM(t, "mcp-server-everything", "stdio").Args...)
	caddy := harness.Start(t, harness.UpstreamSite("ceiling delete", line))
	output := testenv.Run(t, testenv.Node(t, "task.js", caddy.URL+"/mcp"))
	harness.WantText(t, strings.Join(strings.Fields(output), " "), "taskCreated", "taskStatus", "result", "Research Report")
}
