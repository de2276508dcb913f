package upstreams

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const takesQuestions = `{"elicitation":{}}`

// fileArgument returns arguments with a text and the path of a file.
func fileArgument(text, file string) string { return fmt.Sprintf(`{"text":%q,"file":%q}`, text, file) }

func touchFile(t *testing.T, file string) {
	t.Helper()
	testenv.Must(t, os.WriteFile(file, nil, 0o600))
}

// bridged is a gate in front of a stdio server, and the era of its clients.
type bridged struct {
	*harness.Caddy
	version string
}

func (b bridged) join(t *testing.T, name string) harness.EraClient {
	t.Helper()
	return harness.JoinAs(t, b.Caddy, name, b.version, takesQuestions)
}

func TestBridge(t *testing.T) {
	t.Parallel()
	harness.AcrossEras(t, func(t *testing.T, client, server string) {
		b := bridged{harness.Start(t, harness.UpstreamSite(harness.StdioLine(t, server))), client}
		t.Run("the server is described in the client's era", b.described)
		t.Run("what the gate does not know is kept", b.keepsBytes)
		t.Run("a question reaches the client", b.asks)
		t.Run("a client is not asked what it cannot answer", b.spares)
		t.Run("a change reaches a listener and the gate", b.announces)
	})
}

func (b bridged) described(t *testing.T) {
	c := b.join(t, "ana")
	if b.version != harness.Stateless {
		reply := b.Client("ana").In("2025-06-18").Request(t, "initialize", `{"protocolVersion":"2025-06-18","capabilities":{}}`).
			WantResult(t)
		harness.WantText(t, reply.Body, `"protocolVersion":"2025-06-18"`, `"serverInfo":{"name"`, "Be brief.", "listChanged")
		harness.WantNoText(t, reply.Body+c.List(t).WantResult(t).Body, "resultType", "supportedVersions")
		return
	}
	discovered := c.Request(t, "server/discover", `{}`).WantResult(t)
	harness.WantText(t, discovered.Body, `"supportedVersions":["2026-07-28"`, "Be brief.", "listChanged")
	for _, reply := range []*harness.Reply{discovered, c.List(t).WantResult(t)} {
		harness.WantText(t, reply.Body, `"resultType":"complete"`, `"ttlMs":`, `"cacheScope":"private"`)
	}
	harness.WantText(t, c.Call(t, "echo", `{}`).Body, `"resultType":"complete"`)
}

func (b bridged) keepsBytes(t *testing.T) {
	client, body := b.join(t, "ana").Prepare(t, "tools/call", "{\r\n\"name\":\"echo\",\n\"arguments\":{\n\"text\":\"two\\nlines\"}}")
	_, rest, _ := strings.Cut(body, `,"method"`)
	reply := client.Post(t, `{"jsonrpc":"2.0","id":9007199254740995,"method"`+rest).WantResult(t, "two\nlines")
	harness.WantText(t, reply.Body, `"id":9007199254740995`, `"unheardOf":9007199254740993`)
}

func (b bridged) asks(t *testing.T) {
	ana, ben := b.join(t, "ana"), b.join(t, "ben")
	first := ana.Question(t, "colour?")
	second := ana.Question(t, "shape?")
	bens := ben.Question(t, "size?")
	second(t, "round").WantResult(t, "shape?", "round")
	bens(t, "small").WantResult(t, "size?", "small")
	reply := first(t, "red").WantResult(t, "colour?", "red")
	harness.WantText(t, reply.Body,
		map[string]string{harness.Sessions: `"progressToken":"first"`, harness.Stateless: `"progressToken":"second"`}[b.version])
}

func (b bridged) spares(t *testing.T) {
	reply := harness.JoinAs(t, b.Caddy, "cy", b.version, `{}`).Call(t, "ask", `{"text":"colour?"}`)
	if reply.Result == nil || reply.Result.ResultType != "input_required" { // which is the modern server's own doing
		harness.WantText(t, reply.Text(), "No client can be asked for elicitation/create")
	}
}

func (b bridged) announces(t *testing.T) {
	c, other := b.join(t, "dee"), b.join(t, "eve")
	changes := c.Listen(t, "test://mine")
	others := other.Listen(t, "test://mine")
	c.Call(t, "echo", `{}`).WantResult(t)
	c.Call(t, "touch", `{"text":"test://mine"}`).WantResult(t)
	changes.WantEvent(t, "resources/updated", "test://mine")
	c.Call(t, "sour", `{}`).WantResult(t)
	for event := ""; !strings.Contains(event, "tools/list_changed"); {
		event = changes.WantEvent(t, "notifications/").Data
		if strings.Contains(event, "subscriptionId") != (b.version == harness.Stateless) {
			t.Errorf("not of the client's era: %s", event)
		}
	}
	c.Call(t, "echo", `{}`).WantToolError(t, "ceiling")

	other.Call(t, "touch", `{"text":"test://mine/hers"}`).WantResult(t)
	others.WantEvent(t, "test://mine/hers") // and nothing of dee's before it
}

func TestBridgeKeepsCallersOfOneProcessApart(t *testing.T) {
	t.Parallel()
	harness.AcrossEras(t, func(t *testing.T, client, server string) {
		b := bridged{harness.Start(t, harness.UpstreamSite(harness.StdioLine(t, server, "shared"))), client}
		t.Run("equal ids and progress tokens", b.equalIDs)
		t.Run("one who stops reading", b.stalled)
		t.Run("cancellation", b.cancels)
	})
}

func (b bridged) equalIDs(t *testing.T) {
	release := filepath.Join(t.TempDir(), "release")
	var calls []*harness.Stream
	for i := range 6 {
		calls = append(calls,
			b.join(t, "person"+strconv.Itoa(i/2)).Begin(t, "hold", fileArgument("call"+strconv.Itoa(i), release), "same", ""))
	}
	touchFile(t, release)
	for i, call := range calls {
		text := "call" + strconv.Itoa(i)
		call.WantEvent(t, `"progressToken":"same"`, text)
		call.WantEvent(t, `"id":1,`, `"result"`, text)
	}
}

func (b bridged) stalled(t *testing.T) {
	unread := b.join(t, "ana").Begin(t, "flood", `{"size":400}`, "p", "") // 26 MB, far more than sockets hold
	b.AwaitEntry(t, "standard error", "flooded")
	b.join(t, "ben").Call(t, "echo", `{"text":"meanwhile"}`).WantResult(t, "meanwhile")
	unread.Rest(t).WantResult(t, "flooded")
}

func (b bridged) cancels(t *testing.T) {
	release := filepath.Join(t.TempDir(), "release")
	ana, ben := b.join(t, "ana"), b.join(t, "ben")
	hers := ana.Begin(t, "hold", fileArgument("hers", release), "p", "")
	his := ben.Begin(t, "hold", fileArgument("his", release), "p", "")
	if b.version == harness.Stateless {
		hers.Body.Close()
	} else {
		ana.Post(t, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`).WantStatus(t, http.StatusAccepted)
	}
	b.AwaitEntry(t, "cancelled hers")
	touchFile(t, release)
	his.Rest(t).WantResult(t, "his")
}

func TestBridgeRefusesAQuestionThatCouldBeForEitherOfTwoPeople(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, version string) {
		t.Parallel()
		b := bridged{harness.Start(t, harness.UpstreamSite(harness.StdioLine(t, harness.Sessions, "shared"))), version}
		ana := b.join(t, "ana")
		ben := b.join(t, "ben")
		release := filepath.Join(t.TempDir(), "release")
		his := ben.Begin(t, "hold", fileArgument("his", release), "p", "")
		ana.Begin(t, "ask", `{"text":"private"}`, "p", "").Rest(t).WantResult(t, "No client can be asked")
		touchFile(t, release)
		harness.WantNoText(t, his.Rest(t).WantResult(t, "his").Body, "private")

		ana.Question(t, "alone?")(t, "yes").WantResult(t, "yes")
	})
}

func TestBridgeGivesAWaitingCallOnlyToItsCaller(t *testing.T) {
	t.Parallel()
	b := bridged{harness.Start(t, harness.UpstreamSite(harness.StdioLine(t, harness.Sessions))), harness.Stateless}
	ana := b.join(t, "ana")
	var asked struct{ Result struct{ RequestState string } }
	harness.DecodeInto(t, ana.Begin(t, "ask", `{}`, "p", "").Rest(t).Body, &asked)
	answer := fmt.Sprintf(`,"inputResponses":{"q1":{"action":"decline"}},"requestState":%q`, asked.Result.RequestState)

	b.join(t, "ben").Begin(t, "ask", `{}`, "p", answer).Rest(t).WantError(t, http.StatusOK, -32602, "gone")
	ana.Begin(t, "echo", `{}`, "p", answer).Rest(t).WantError(t, http.StatusOK, -32602, "gone")
	ana.Begin(t, "ask", `{}`, "p", answer).Rest(t).WantResult(t, "decline")
	ana.Begin(t, "ask", `{}`, "p", answer).Rest(t).WantError(t, http.StatusOK, -32602, "already resumed")
}
