package upstreams

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// acrossEras runs test in parallel for each era of client and each era of server.
func acrossEras(t *testing.T, test func(t *testing.T, client, server string)) {
	t.Helper()
	for _, client := range []string{harness.Sessions, harness.Stateless} {
		for _, server := range []string{harness.Sessions, harness.Stateless} {
			t.Run(client+" to "+server, func(t *testing.T) {
				t.Parallel()
				test(t, client, server)
			})
		}
	}
}

// execLine returns the upstream line that runs a command.
func execLine(command ...string) string {
	return "upstream exec `" + strings.Join(command, "` `") + "`"
}

// stdioLine returns the upstream line of tests/programs/stdioserver. The lines go in its block.
func stdioLine(t *testing.T, version string, lines ...string) string {
	t.Helper()
	return execLine(harness.Build(t, "./tests/programs/stdioserver"), version) + " {\n" + strings.Join(lines, "\n") + "\n}"
}

// eraClient is a raw client of either era that can take questions and progress.
type eraClient struct {
	harness.Client
	capabilities string
}

// joinAs returns the client of a person, in a session if its era has them.
func joinAs(t *testing.T, caddy *harness.Caddy, name, version, capabilities string) eraClient {
	t.Helper()
	c := eraClient{caddy.Client(name).In(version), capabilities}
	if version != harness.Stateless {
		reply := c.Request(t, "initialize",
			`{"protocolVersion":"`+version+`","capabilities":`+capabilities+`,"clientInfo":{"name":"test","version":"1"}}`).WantResult(t)
		c.Client = c.With("Mcp-Session-Id", reply.Header.Values("Mcp-Session-Id")...)
		c.Post(t, `{"jsonrpc":"2.0","method":"notifications/initialized"}`).WantStatus(t, http.StatusAccepted)
	}
	return c
}

// begin calls a tool, always with the id 1. more is further members of params, each after a comma.
func (c eraClient) begin(t *testing.T, tool, arguments, progressToken, more string) *harness.Stream {
	t.Helper()
	client, meta := c.Client, `"progressToken":"`+progressToken+`"`
	if c.Version == harness.Stateless {
		client = c.With("Mcp-Method", "tools/call").With("Mcp-Name", tool)
		meta += `,"io.modelcontextprotocol/protocolVersion":"` + c.Version +
			`","io.modelcontextprotocol/clientCapabilities":` + c.capabilities
	}
	return client.Send(t, http.MethodPost,
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{%s}%s}}`,
			tool, arguments, meta, more))
}

// question calls the tool ask, and waits for its question, which must be text.
// It returns the function that gives an answer and gets the call's result.
func (c eraClient) question(t *testing.T, text string) func(t *testing.T, word string) *harness.Reply {
	t.Helper()
	arguments := `{"text":"` + text + `"}`
	accept := func(word string) string { return `{"action":"accept","content":{"word":"` + word + `"}}` }
	stream := c.begin(t, "ask", arguments, "first", "")
	var asked struct {
		ID     json.RawMessage
		Result struct {
			InputRequests map[string]json.RawMessage
			RequestState  string
		}
	}
	if c.Version != harness.Stateless {
		decodeInto(t, stream.WantEvent(t, "elicitation/create", text).Data, &asked)
		return func(t *testing.T, word string) *harness.Reply {
			t.Helper()
			c.Post(t, `{"jsonrpc":"2.0","id":`+string(asked.ID)+`,"result":`+accept(word)+`}`).WantStatus(t, http.StatusAccepted)
			return stream.Rest(t)
		}
	}
	body := stream.Rest(t).Body
	harness.WantText(t, body, "input_required", "elicitation/create", text)
	decodeInto(t, body, &asked)
	return func(t *testing.T, word string) *harness.Reply {
		t.Helper()
		more := ""
		for key := range asked.Result.InputRequests {
			more = fmt.Sprintf(`,"inputResponses":{%q:%s}`, key, accept(word))
		}
		if state := asked.Result.RequestState; state != "" {
			more += fmt.Sprintf(`,"requestState":%q`, state)
		}
		return c.begin(t, "ask", arguments, "second", more).Rest(t)
	}
}

// listen opens the client's stream of changes to the tools, and of updates to a resource.
func (c eraClient) listen(t *testing.T, uri string) *harness.Stream {
	t.Helper()
	if c.Version != harness.Stateless {
		c.Request(t, "resources/subscribe", `{"uri":"`+uri+`"}`).WantResult(t)
		return c.Send(t, http.MethodGet, "")
	}
	stream := c.Open(t, "subscriptions/listen", `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["`+uri+`"]}}`)
	stream.WantEvent(t, "acknowledged", "toolsListChanged", "subscriptionId")
	return stream
}

func (c eraClient) pid(t *testing.T) string {
	t.Helper()
	return c.Call(t, "pid", `{}`).WantResult(t).Text()
}

func decodeInto(t *testing.T, text string, v any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), v); err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
}
