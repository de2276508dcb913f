package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
)

// Reply is a whole answer. Its Want methods return it, so that they chain.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// Events are those of an SSE answer.
	Events []Event
	// Message is the last JSON-RPC response in the answer, if it has one.
	Message
}

// Message is a JSON-RPC response.
type Message struct {
	ID     json.RawMessage
	Result *Result
	Error  *struct {
		Code    int
		Message string
	}
}

// Result has the fields of MCP's results that tests look at.
type Result struct {
	Tools []struct {
		Name        string
		Annotations struct{ ReadOnlyHint, DestructiveHint json.RawMessage }
	}
	NextCursor string
	Content    []struct{ Text string }
	IsError    bool
	TTLMs      *int
	CacheScope string
	ResultType string
}

func (r *Reply) String() string { return fmt.Sprintf("HTTP %d: %.2000s", r.Status, r.Body) }

// Text returns the text of a tool's result, or the message of an error.
func (r *Reply) Text() (text string) {
	if r.Error != nil {
		return r.Error.Message
	}
	if r.Result != nil {
		for _, content := range r.Result.Content {
			text += content.Text
		}
	}
	return text
}

// WantStatus checks the HTTP status.
func (r *Reply) WantStatus(t testing.TB, status int) *Reply {
	t.Helper()
	if r.Status != status {
		t.Fatalf("want HTTP %d, got %s", status, r)
	}
	return r
}

// WantResult checks for a result that is no tool error, and whose text has the given texts.
func (r *Reply) WantResult(t testing.TB, texts ...string) *Reply {
	t.Helper()
	if r.Status != http.StatusOK || r.Result == nil || r.Result.IsError {
		t.Fatalf("want a result, got %s", r)
	}
	WantText(t, r.Text(), texts...)
	return r
}

// WantToolError checks for HTTP 200 and a result with isError and the given texts.
func (r *Reply) WantToolError(t testing.TB, texts ...string) *Reply {
	t.Helper()
	if r.Status != http.StatusOK || r.Result == nil || !r.Result.IsError {
		t.Fatalf("want a result with isError, got %s", r)
	}
	WantText(t, r.Text(), texts...)
	return r
}

// WantError checks for a JSON-RPC error. A code of 0 stands for any.
func (r *Reply) WantError(t testing.TB, status, code int, texts ...string) *Reply {
	t.Helper()
	if r.Status != status || r.Error == nil || code != 0 && r.Error.Code != code {
		t.Fatalf("want HTTP %d and error %d, got %s", status, code, r)
	}
	WantText(t, r.Text(), texts...)
	return r
}

// WantTools checks for a list of just these tools, in this order.
func (r *Reply) WantTools(t testing.TB, names ...string) *Reply {
	t.Helper()
	var got []string
	for _, tool := range r.WantResult(t).Result.Tools {
		got = append(got, tool.Name)
	}
	if r.Result.Tools == nil || !slices.Equal(got, names) {
		t.Fatalf("want the tools %q, got %q in %s", names, got, r)
	}
	return r
}
