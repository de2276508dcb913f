package merge

import (
	"net/http"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestAResourceIsReadFromItsOneServer(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		p.a.Handle("resources/list", answerWith(`{"resources":[{"uri":"file:///both"},{"uri":"file:///a"},{"uri":"memo://1"}]}`))
		p.b.Handle("resources/list", answerWith(`{"resources":[{"uri":"file:///both"}]}`))
		p.b.Handle("resources/templates/list", answerWith(`{"resourceTemplates":[{"uriTemplate":"file:///rows/{id}"}]}`))
		p.b.SetTools(`{"name":"two","annotations":{"readOnlyHint":true},"_meta":{"ui":{"resourceUri":"ui://a/b"}}}`)
		p.b.Handle("two", answerWith(`{"content":[{"type":"text","text":"`+harness.Filler(300_000)+
			` {\"uri\":\"file:///only-text\"}"},{"type":"resource_link","uri":"file:\/\/\/made","name":"made"}]}`))
		p.a.Handle("resources/read", answerWith(`{"contents":[{"text":"of a"}]}`))
		p.b.Handle("resources/read", answerWith(`{"contents":[{"text":"of b"}]}`))
		ana, ben := p.join(t, "ana", version), p.join(t, "ben", version)
		read := func(c harness.EraClient, uri string) *harness.Reply {
			return c.Request(t, "resources/read", `{"uri":"`+uri+`"}`)
		}

		ana.Call(t, "b_two", `{}`).WantResult(t)
		for uri, want := range map[string]string{
			"file:///a": "of a", "file:///rows/7": "of b", "ui://a/b": "of b", "file:///made": "of b", "memo://2": "of a",
		} {
			harness.WantText(t, read(ana, uri).WantResult(t).Body, want)
		}
		harness.WantText(t, ana.Request(t, "resources/list", `{}`).Body, "file:///a", "memo://1")

		p.a.Forget()
		p.b.Forget()
		read(ana, "file:///both").WantError(t, http.StatusOK, -32602, "a or b")
		read(ana, "file:///only-text").WantError(t, http.StatusOK, -32602, "a or b")
		read(ben, "file:///made").WantError(t, http.StatusOK, -32602, "a or b")
		read(ana, "other://1").WantError(t, http.StatusOK, 0, "not found")
		p.a.WantRequests(t, "resources/read", 0)
		p.b.WantRequests(t, "resources/read", 0)

		ana.Request(t, "completion/complete", `{"ref":{"type":"ref/resource","uri":"file:///rows/{id}"}}`).WantResult(t)
		p.b.WantRequests(t, "completion/complete", 1)
	})
}

func TestASubscriptionReachesItsServerInEitherEra(t *testing.T) {
	t.Parallel()
	harness.AcrossEras(t, func(t *testing.T, client, server string) {
		other := mockServer(t, "one")
		other.Handle("resources/list", func(x *harness.Exchange) {
			x.Write(harness.JSONType, `{"jsonrpc":"2.0","id":`+string(x.ID)+`,"error":{"code":-32601,"message":"no"}}`)
		})
		caddy := harness.Start(t, harness.UpstreamSite(urlServer("a", other), namedServer("local", harness.StdioLine(t, server))))
		ana := harness.JoinAs(t, caddy, "ana", client, "{}")
		ana.Call(t, "local_pid", `{}`).WantResult(t)
		stream := ana.Listen(t, "test://watched")
		ana.Call(t, "local_touch", `{"text":"test://watched"}`).WantResult(t)
		awaitMessage(t, stream, "test://watched")
		ana.Call(t, "local_sour", `{}`).WantResult(t)
		awaitMessage(t, stream, "notifications/tools/list_changed")
		ana.Call(t, "local_echo", `{}`).WantToolError(t, "ceiling")
	})
}
