package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Exchange is a request at the [Upstream], with the means to answer it.
type Exchange struct {
	W    http.ResponseWriter
	HTTP *http.Request
	Body string
	At   time.Time
	Request
}

// Request has the fields of a JSON-RPC request that tests look at.
type Request struct {
	ID     json.RawMessage
	Method string
	Params struct{ Name, Cursor, ProtocolVersion string }
}

func (x *Exchange) String() string {
	return fmt.Sprintf("%s %s %.300s", x.HTTP.Method, x.HTTP.RequestURI, x.Body)
}

// keys returns the names that the request goes by, the most specific first.
func (x *Exchange) keys() []string { return []string{x.Params.Name, x.Method, x.HTTP.Method} }

// TextResult returns a tool's result that holds text.
func TextResult(text string) string {
	return fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, text)
}

// Response returns the JSON-RPC response that carries result.
func (x *Exchange) Response(result string) string {
	return `{"jsonrpc":"2.0","id":` + string(x.ID) + `,"result":` + result + `}`
}

// Result answers with result, as JSON.
func (x *Exchange) Result(result string) {
	x.W.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(x.W, x.Response(result))
}

// Event sends a message as a server-sent event, at once.
func (x *Exchange) Event(message string) {
	x.Write("text/event-stream", "event: message\ndata: "+message+"\n\n")
}

// Write sends bytes as they are, at once. Only the first call's contentType counts.
func (x *Exchange) Write(contentType, text string) {
	x.W.Header().Set("Content-Type", contentType)
	_, _ = io.WriteString(x.W, text)
	_ = http.NewResponseController(x.W).Flush()
}

// Wait blocks until release is closed or has a value, or the gate hangs up. A
// nil channel waits for the latter.
func (x *Exchange) Wait(release <-chan struct{}) {
	select {
	case <-release:
	case <-x.HTTP.Context().Done():
	}
}

// HangUp cuts the connection, and does not return.
func (x *Exchange) HangUp() { panic(http.ErrAbortHandler) }
