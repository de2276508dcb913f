package main

import (
	"encoding/json"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestEveryToolInBothEras(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			server := httptest.NewServer(bothEras(newServer()))
			defer server.Close()
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(),
				&mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp"}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Fatalf("speaks %s", got)
			}

			for _, step := range []struct{ tool, args, want string }{
				{"list_tickets", `{"status":"pending"}`, `{"tickets":[{"id":2,`},
				{"send_reply", `{"id":1}`, "has no draft"},
				{"draft_reply", `{"id":1,"text":"Try now."}`, `"draft":"Try now."`},
				{"send_reply", `{"id":1}`, `"Try now."]`},
				{"update_ticket", `{"id":1,"status":"lost"}`, "not a status"},
				{"get_ticket", `{"id":1}`, `"status":"open"`},
				{"update_ticket", `{"id":1,"status":"closed"}`, `"status":"closed"`},
				{"delete_ticket", `{"id":1}`, `"id":1`},
				{"get_ticket", `{"id":1}`, "the ids are [2 3]"},
				{"draft_macro", `{"title":"Thanks","text":"Thank you."}`, `"live":false`},
				{"update_macro", `{"id":2,"text":"Many thanks."}`, "Many thanks."},
				{"publish_macro", `{"id":2}`, `"live":true`},
				{"delete_macro", `{"id":1}`, `"id":1`},
				{"list_macros", `{}`, `{"macros":[{"id":2,`},
			} {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: step.tool, Arguments: json.RawMessage(step.args)})
				if err != nil {
					t.Fatal(err)
				}
				if got := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(got, step.want) {
					t.Errorf("%s %s = %s, want %s", step.tool, step.args, got, step.want)
				}
			}
		})
	}
}
