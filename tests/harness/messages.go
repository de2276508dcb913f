package harness

import (
	"fmt"
	"strings"
)

// The content types of MCP's answers.
const (
	JSONType = "application/json"
	SSEType  = "text/event-stream"
)

// Notifications that an upstream sends.
const (
	Progress    = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`
	ListChanged = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
)

// CallOf returns a call of a tool in the era of sessions.
func CallOf(tool string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":{}}}`
}

// Filler returns n bytes of text.
func Filler(n int) string { return strings.Repeat("x", n) }

// DescribedTool returns the definition of a read-only tool. description is already escaped for JSON.
func DescribedTool(name, description string) string {
	return fmt.Sprintf(`{"name":%q,"description":"%s","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`,
		name, description)
}
