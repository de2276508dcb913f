package merge

import (
	"net/http"
	"strings"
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

// resourcePair is a pair in which a lists file:///a, b lists file:///b, and both list file:///both.
func resourcePair(p pair) {
	for name, up := range map[string]*harness.Upstream{"a": p.a, "b": p.b} {
		describeAs(up, `"capabilities":{"tools":{},"resources":{}}`)
		up.Handle("resources/list", answerWith(`{"resources":[{"uri":"file:///both"},{"uri":"file:///`+name+`"}]}`))
		up.Handle("resources/read", answerWith(`{"contents":[{"text":"of `+name+`"}]}`))
	}
}

func readResource(t *testing.T, c harness.EraClient, uri string) *harness.Reply {
	t.Helper()
	return c.Request(t, "resources/read", `{"uri":"`+uri+`"}`)
}

func TestAFailingServersResourceIsNotReadFromAnother(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		resourcePair(p)
		ana := p.join(t, "ana", version)
		ana.Request(t, "resources/list", `{}`).WantResult(t)

		p.b.Handle("resources/list", func(x *harness.Exchange) {
			x.Write(harness.JSONType, `{"jsonrpc":"2.0","id":`+string(x.ID)+`,"error":{"code":-32603,"message":"busy"}}`)
		})
		harness.WantText(t, ana.Request(t, "resources/list", `{}`).Body, "file:///b", "reach/unanswered")
		harness.WantText(t, readResource(t, ana, "file:///b").Body, "of b")

		ben := p.join(t, "ben", version)
		readResource(t, ben, "file:///b").WantError(t, http.StatusOK, 0, "The server b is down")
		p.a.WantRequests(t, "resources/read", 0)
		harness.WantText(t, readResource(t, ben, "file:///a").Body, "of a")
	})
}

func TestOneCallersRefusalHidesNoClaimFromAnother(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		resourcePair(p)
		p.b.Handle("tools/list", harness.AnswerStatus(http.StatusForbidden))
		p.join(t, "eve", version).List(t).WantTools(t, "a_one")
		readResource(t, p.join(t, "ben", version), "file:///both").WantError(t, http.StatusOK, -32602, "a or b")
	})
}

func TestNoLinkOrTemplateTakesAnothersListedResource(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		resourcePair(p)
		p.a.Handle("one", answerWith(`{"content":[],"structuredContent":{"notes":[{"uri":"file:///b"}]}}`))
		p.a.Handle("resources/templates/list", answerWith(`{"resourceTemplates":[{"uriTemplate":"file:///{+path}"},`+
			`{"uriTemplate":"x://{`+strings.Repeat("v,", 1002)+`v}"}]}`))
		ana := p.join(t, "ana", version)
		ana.Call(t, "a_one", `{}`).WantResult(t)
		harness.WantText(t, readResource(t, ana, "file:///b").Body, "of b")
		harness.WantText(t, readResource(t, ana, "file:///any/other").Body, "of a")
	})
}

func TestReadsByASchemeListNoServerAgain(t *testing.T) {
	t.Parallel()
	inBothEras(t, func(t *testing.T, p pair, version string) {
		resourcePair(p)
		p.a.Handle("resources/list", answerWith(`{"resources":[{"uri":"memo://1"}]}`))
		ana := p.join(t, "ana", version)
		for range 3 {
			harness.WantText(t, readResource(t, ana, "memo://2").Body, "of a")
		}
		p.b.WantRequests(t, "resources/list", 1)
	})
}
