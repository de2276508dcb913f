package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// signedInGate starts a gate whose client is the owner's, with every level granted.
func signedInGate(t *testing.T, lines ...string) gate {
	t.Helper()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr, append(lines, ownerLine, "ceiling delete")...))
	return gate{caddy.Client(caddy.SignIn(t, harness.Passphrase, "delete").AccessToken), caddy, up}
}

// eliciting makes a modern call as a client that can ask a person. more is further params.
func eliciting(t *testing.T, c harness.Client, tool, arguments, more string) *harness.Reply {
	t.Helper()
	c, body := c.Prepare(t, "tools/call", `{"name":"`+tool+`","arguments":`+arguments+more+`}`)
	asking := strings.Replace(body, `clientCapabilities":{}`, `clientCapabilities":{"elicitation":{}}`, 1)
	if asking == body {
		t.Fatalf("no capabilities in %s", body)
	}
	return c.Post(t, asking)
}

// approved is a client's result for a form in which the person said yes.
const approved = `{"action":"accept","content":{"approve":true}}`

// answering returns the params that answer each question of a round with action, and yes in the form.
func answering(t *testing.T, round *harness.Reply, action string) string {
	t.Helper()
	return answeringWith(t, round, strings.Replace(approved, "accept", action, 1))
}

// answeringWith returns the params that give each question of a round the same result.
func answeringWith(t *testing.T, round *harness.Reply, result string) string {
	t.Helper()
	var parsed struct {
		Result struct {
			RequestState  json.RawMessage
			InputRequests map[string]json.RawMessage
		}
	}
	must(t, json.Unmarshal([]byte(round.Body), &parsed))
	if len(parsed.Result.InputRequests) == 0 {
		t.Fatalf("nothing is asked: %v", round)
	}
	for key := range parsed.Result.InputRequests {
		parsed.Result.InputRequests[key] = json.RawMessage(result)
	}
	responses, err := json.Marshal(parsed.Result.InputRequests)
	must(t, err)
	return `,"requestState":` + string(parsed.Result.RequestState) + `,"inputResponses":` + string(responses)
}

// elicitingSession starts the session of an older client that can ask a person.
func elicitingSession(t *testing.T, c harness.Client) harness.Client {
	t.Helper()
	c = c.In(harness.Sessions)
	hello := c.Request(t, "initialize",
		`{"protocolVersion":"2025-11-25","capabilities":{"elicitation":{}},"clientInfo":{"name":"t","version":"1"}}`)
	return c.With("Mcp-Session-Id", hello.Header.Get("Mcp-Session-Id"))
}

// askedOnStream sends an older client's call, and waits for the gate's question.
// It returns the response that would answer the question with result.
func askedOnStream(t *testing.T, c harness.Client, call, result string) (_ *harness.Stream, response string) {
	t.Helper()
	stream := c.Send(t, http.MethodPost, call)
	var question harness.Request
	event := stream.WantEvent(t, "elicitation/create", "write_item", `"required":["approve"]`)
	must(t, json.Unmarshal([]byte(event.Data), &question))
	return stream, `{"jsonrpc":"2.0","id":` + string(question.ID) + `,"result":` + result + `}`
}

func approvalLink(t *testing.T, refusal *harness.Reply) string {
	t.Helper()
	return regexp.MustCompile(`http\S+/approve\S+`).FindString(refusal.WantToolError(t, "/approve?", "othing was sent").Text())
}

// decide signs the owner in at an approval link, and presses a button.
func decide(t *testing.T, link, decision string) *harness.Page {
	t.Helper()
	browser := harness.NewBrowser(harness.Callback)
	page := browser.Submit(t, browser.Get(t, link), url.Values{"passphrase": {harness.Passphrase}})
	if page.Form == nil {
		return page
	}
	return browser.Submit(t, page, url.Values{"decision": {decision}})
}

func TestConfirmationWithTheGoSDK(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, version string) {
		t.Parallel()
		caddy := harness.Start(t, harness.Gate(harness.Helpdesk(t), ownerLine, "ceiling delete", "confirm write"))
		asked, actions := make(chan string, 3), make(chan string, 3)
		client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
			ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				asked <- req.Params.Message
				return &mcp.ElicitResult{Action: <-actions, Content: map[string]any{"approve": true}}, nil
			},
		})
		tokens := oauth2.StaticTokenSource(caddy.SignIn(t, harness.Passphrase, "delete").Token)
		session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: caddy.URL + "/mcp", HTTPClient: oauth2.NewClient(t.Context(), tokens)},
			&mcp.ClientSessionOptions{ProtocolVersion: version})
		must(t, err)
		defer session.Close()
		fails := func(tool string) bool {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(`{"id":2}`)})
			must(t, err)
			return result.IsError
		}

		for _, action := range []string{"decline", "cancel", "accept"} {
			actions <- action
			if kept := action != "accept"; fails("delete_ticket") != kept || fails("get_ticket") == kept {
				t.Errorf("after %s, want the ticket kept: %v", action, kept)
			}
			harness.WantText(t, <-asked, "delete_ticket", `"id": 2`)
		}
	})
}

func TestConfirmationWithTheTypeScriptSDK(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, harness.Gate(harness.Helpdesk(t), ownerLine, "ceiling delete", "confirm delete"))
	token := caddy.SignIn(t, harness.Passphrase, "delete").AccessToken
	for ticket, version := range map[string]string{"1": harness.Sessions, "2": harness.Stateless} {
		output := testenv.Run(t, testenv.Node(t, "confirm.js", caddy.URL+"/mcp", version, token, ticket))
		harness.WantText(t, output, "version "+version, "decline: refused, ticket kept", "accept: done, ticket gone")
	}
}

func TestAnElicitedApprovalIsForOneCallerToolAndArguments(t *testing.T) {
	t.Parallel()
	g := openGate(t, "ceiling delete", "confirm write")
	ana := g.as("ana")
	eliciting(t, ana, "stage_item", `{}`, "").WantResult(t)
	yes := answering(t, eliciting(t, ana, "write_item", `{"a":1,"b":9007199254740993}`, ""), "accept")

	eliciting(t, g.as("bo"), "write_item", `{"a":1,"b":9007199254740993}`, yes).WantToolError(t, "not for this caller")
	eliciting(t, ana, "delete_item", `{"a":1,"b":9007199254740993}`, yes).WantToolError(t, "not for this caller")
	eliciting(t, ana, "write_item", `{"a":1,"b":9007199254740992}`, yes).WantToolError(t, "not for this caller")
	eliciting(t, ana, "write_item", `{"a":1,"b":9007199254740993}`, strings.Replace(yes, "confirm:", "confirm:AAAA", 1)).WantToolError(t, "not for this caller")
	answering(t, eliciting(t, ana, "write_item", `{}`, `,"inputResponses":{"reach-confirm":`+approved+`}`), "accept")
	g.up.WantRequests(t, "write_item", 0)

	together(t, 10, func(t *testing.T, _ int) { eliciting(t, ana, "write_item", `{"b":9007199254740993, "a":1}`, yes) })
	sent := g.up.WantRequests(t, "write_item", 1)[0].Body
	harness.WantText(t, sent, `{"b":9007199254740993, "a":1}`)
	harness.WantNoText(t, sent, "requestState", "inputResponses")
	g.caddy.AwaitEntry(t, auditLogger, "write_item", "unconfirmed")

	no := answering(t, eliciting(t, ana, "write_item", `{}`, ""), "decline")
	eliciting(t, ana, "write_item", `{}`, no).WantToolError(t, "did not approve")
	eliciting(t, ana, "write_item", `{}`, strings.Replace(no, "decline", "accept", 1)).WantToolError(t, "already been used")
	ana.Call(t, "write_item", `{}`).WantToolError(t, "supports elicitation")
	eliciting(t, ana, "write_item", `{"a":"`+filler(300<<10)+`"}`, "").WantToolError(t, "256 KiB")
}

func TestApprovalLastsThroughTheUpstreamsOwnRounds(t *testing.T) {
	t.Parallel()
	g := openGate(t, "ceiling write", "confirm write")
	g.up.Handle("write_item", func(x *harness.Exchange) {
		if strings.Contains(x.Body, `"requestState":"theirs"`) && strings.Contains(x.Body, `"why":`+approved) {
			x.Result(harness.TextResult("finished"))
			return
		}
		x.Result(`{"resultType":"input_required","requestState":"theirs","inputRequests":{"why":{"method":"elicitation/create","params":{"message":"` + filler(100_000) + `"}}}}`)
	})
	theirs := eliciting(t, g.Client, "write_item", `{}`, answering(t, eliciting(t, g.Client, "write_item", `{}`, ""), "accept"))
	last := answering(t, theirs, "accept")
	eliciting(t, g.Client, "write_item", `{}`, last).WantResult(t, "finished")
	eliciting(t, g.Client, "write_item", `{}`, last).WantToolError(t, "already been used")
	g.up.WantRequests(t, "write_item", 2)
}

// twoReplicas starts two gates with one public URL and one store.
func twoReplicas(t *testing.T, lines ...string) (a, b gate) {
	t.Helper()
	up, first := harness.NewUpstream(t), harness.New(t)
	config := strings.Replace(harness.Gate(up.Addr, append(lines, "store "+first.Dir+"/shared.db")...), "mcp {$URL}", "mcp "+first.URL, 1)
	first.Configure(t, config)
	first.Start(t)
	second := harness.Start(t, config)
	return gate{first.Client(""), first, up}, gate{second.Client(""), second, up}
}

func TestConfirmationAcrossReplicas(t *testing.T) {
	t.Parallel()
	a, b := twoReplicas(t, "sign_in off", "ceiling write", "confirm write")
	yes := answering(t, eliciting(t, a.Client, "write_item", `{}`, ""), "accept")
	eliciting(t, b.Client, "write_item", `{}`, yes).WantResult(t)
	eliciting(t, a.Client, "write_item", `{}`, yes).WantToolError(t, "already been used")

	old := elicitingSession(t, a.as("ana"))
	ask := func() (*harness.Stream, string) { return askedOnStream(t, old, callOf("write_item"), approved) }
	stream, accept := ask()
	old.At(b.URL).Post(t, accept).WantStatus(t, http.StatusAccepted)
	stream.Rest(t).WantResult(t, "called write_item")

	// Neither another caller's answer, nor one after the call was cancelled, counts.
	stream, accept = ask()
	a.as("bo").In(harness.Sessions).Post(t, accept)
	old.Post(t, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	stream.Rest(t).WantToolError(t, "cancelled")
	old.Post(t, accept)

	// Nor is a call sent under rules that have been replaced while it waited.
	stream, accept = ask()
	_, err := a.caddy.Run("reload", "--force", "--config", a.caddy.Caddyfile())
	must(t, err)
	stream.Rest(t).WantToolError(t, "config")
	old.Post(t, accept)
	a.up.WantRequests(t, "write_item", 2)

	for range 50 {
		ask()
	}
	old.Post(t, callOf("write_item")).WantToolError(t, "limit of 50")
}

func TestConfirmationLeavesWhatClientsSendUnasked(t *testing.T) {
	t.Parallel()
	g := openGate(t, "confirm read")
	g.Request(t, "prompts/list", `{}`)
	g.up.WantRequests(t, "prompts/list", 1)
	g.Call(t, "read_item", `{}`).WantToolError(t, "approval")
}

func TestApprovalInTheBrowser(t *testing.T) {
	t.Parallel()
	g := signedInGate(t, "confirm write browser")
	key := g.caddy.Client(g.caddy.Key(t, "ci", "delete"))
	for i, client := range []harness.Client{g.Client, g.In(harness.Sessions), key} {
		g.up.Forget()
		unwanted := fmt.Sprintf(`{"unwanted":%d}`, i)
		link := approvalLink(t, client.Call(t, "write_item", unwanted))
		harness.WantText(t, decide(t, link, "decline").Body, "Declined")
		client.Call(t, "write_item", unwanted).WantToolError(t, "did not approve")

		link = approvalLink(t, client.Call(t, "write_item", `{"n":1}`))
		harness.WantText(t, decide(t, link, "approve").Body, "Approved")
		approvalLink(t, client.Call(t, "write_item", `{"n":2}`))
		g.up.WantRequests(t, "write_item", 0)
		client.Call(t, "write_item", `{ "n": 1 }`).WantResult(t)
		approvalLink(t, client.Call(t, "write_item", `{"n":1}`))
		g.up.WantRequests(t, "write_item", 1)
	}
	approvalLink(t, eliciting(t, g.Client, "write_item", `{}`, ""))
	g.Request(t, "vendor/purge", `{}`).WantError(t, http.StatusOK, 0, "/approve?")
}

func TestAKeyIsNeverTrustedToAskAPerson(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, ownerLine, "ceiling write", "confirm write")
	harness.WantText(t, eliciting(t, g.Client, "write_item", `{}`, "").Text(), "an admin", "/approve?")
}

func TestApproveInChromium(t *testing.T) {
	t.Parallel()
	g := signedInGate(t, "confirm delete")
	const arguments = `{"title":"<b>Q3</b> report \u202egnp.exe","ids":[9007199254740993],"notify":false}`
	for _, device := range []string{"desktop", "phone"} {
		shown := inChromium(t, "approve.js", approvalLink(t, g.Call(t, "delete_item", arguments)), harness.Passphrase, device)
		harness.WantText(t, shown, "delete_item", `"<b>Q3</b> report \u202egnp.exe"`, "9007199254740993")
		g.Call(t, "delete_item", arguments).WantResult(t)
	}
}
