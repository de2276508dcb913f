package harness

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// CallWithElicitation makes a modern call as a client that can ask a person. more is further params.
func CallWithElicitation(t *testing.T, c Client, tool, arguments, more string) *Reply {
	t.Helper()
	c, body := c.Prepare(t, "tools/call", `{"name":"`+tool+`","arguments":`+arguments+more+`}`)
	asking := strings.Replace(body, `clientCapabilities":{}`, `clientCapabilities":{"elicitation":{}}`, 1)
	if asking == body {
		t.Fatalf("no capabilities in %s", body)
	}
	return c.Post(t, asking)
}

// Approved is a client's result for a form in which the person said yes.
const Approved = `{"action":"accept","content":{"approve":true}}`

// Answering returns the params that answer each question of a round with action, and yes in the form.
func Answering(t *testing.T, round *Reply, action string) string {
	t.Helper()
	return AnsweringWith(t, round, strings.Replace(Approved, "accept", action, 1))
}

// AnsweringWith returns the params that give each question of a round the same result.
func AnsweringWith(t *testing.T, round *Reply, result string) string {
	t.Helper()
	var parsed struct {
		Result struct {
			RequestState  json.RawMessage
			InputRequests map[string]json.RawMessage
		}
	}
	testenv.Must(t, json.Unmarshal([]byte(round.Body), &parsed))
	if len(parsed.Result.InputRequests) == 0 {
		t.Fatalf("nothing is asked: %v", round)
	}
	for key := range parsed.Result.InputRequests {
		parsed.Result.InputRequests[key] = json.RawMessage(result)
	}
	responses, err := json.Marshal(parsed.Result.InputRequests)
	testenv.Must(t, err)
	return `,"requestState":` + string(parsed.Result.RequestState) + `,"inputResponses":` + string(responses)
}

// Decide signs the owner in at an approval link, and presses a button.
func Decide(t *testing.T, link, decision string) *Page {
	t.Helper()
	browser := NewBrowser(Callback)
	page := browser.Submit(t, browser.Get(t, link), url.Values{"passphrase": {Passphrase}})
	if page.Form == nil {
		return page
	}
	return browser.Submit(t, page, url.Values{"decision": {decision}})
}
