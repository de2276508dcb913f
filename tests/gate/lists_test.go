package gate

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestListAsSSE(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	for name, tc := range map[string]struct{ stream, kept string }{
		"event name and id":    {"event: message\nid: e-7\ndata: LIST\n\n", "event: message\nid: e-7\n"},
		"after a notification": {"data: " + harness.Progress + "\n\ndata: LIST\n\n", "data: " + harness.Progress + "\n\n"},
		"CRLF":                 {"id: e-7\r\ndata: LIST\r\n\r\n", "id: e-7"},
		"empty first event":    {"id: e-0\ndata: \n\ndata: LIST\n\n", "id: e-0\ndata:"},
		"comments":             {": keep alive\n\nretry: 500\ndata:LIST\n\n", ": keep alive\n\nretry: 500\n"},
		"id after the data":    {"data: LIST\nid: e-8\n\n", "id: e-8\n"},
		"several data lines": {
			"data: {\"jsonrpc\":\"2.0\",\ndata: \"id\":ID,\"result\":{\"tools\":\n: between\ndata: TOOLS}}\n\n", ": between",
		},
	} {
		g.ScriptList(harness.SSEType, tc.stream)
		t.Run(name, func(t *testing.T) {
			harness.BothEras(t, func(t *testing.T, version string) {
				harness.WantText(t, g.In(version).List(t).WantTools(t, "read_item").Body, tc.kept)
			})
		})
	}
}

func TestListInAnOddFormIsNeverPassedWhole(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	result := func(members string) string { return `{"jsonrpc":"2.0","id":ID,"result":{` + members + `}}` }
	for name, form := range map[string][2]string{
		"type in capitals":    {"Application/JSON; charset=UTF-8", "LIST"},
		"text/plain":          {"text/plain", "LIST"},
		"no type":             {"", "LIST"},
		"two types":           {"application/json, text/event-stream", "data: LIST\n\n"},
		"JSON called SSE":     {harness.SSEType, "LIST"},
		"SSE called JSON":     {harness.JSONType, "data: LIST\n\n"},
		"byte order mark":     {harness.JSONType, "\ufeffLIST"},
		"batch":               {harness.JSONType, "[LIST]"},
		"two values":          {harness.JSONType, "{}\nLIST"},
		"id as text":          {harness.JSONType, `{"jsonrpc":"2.0","id":"ID","result":{"tools":TOOLS}}`},
		"id as a fraction":    {harness.JSONType, `{"result":{"tools":TOOLS},"id":ID.0,"jsonrpc":"2.0"}`},
		"beside an error":     {harness.JSONType, `{"jsonrpc":"2.0","id":ID,"error":null,"result":{"tools":TOOLS}}`},
		"result twice":        {harness.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{"tools":[]},"result":{"tools":TOOLS}}`},
		"Result":              {harness.JSONType, `{"jsonrpc":"2.0","id":ID,"Result":{"tools":TOOLS}}`},
		"escaped key":         {harness.JSONType, result(`"t\u006fols":TOOLS`)},
		"tools twice":         {harness.JSONType, result(`"tools":[],"tools":TOOLS`)},
		"Tools":               {harness.JSONType, result(`"tools":[],"Tools":TOOLS`)},
		"a tool's name twice": {harness.JSONType, result(`"tools":[{"name":"read_item","name":"delete_item"}]`)},
		"invalid UTF-8":       {harness.JSONType, result("\"note\":\"\xff\",\"tools\":TOOLS")},
		"SSE with CR":         {harness.SSEType, "event: message\rdata: LIST\r\r"},
		"SSE with a mark":     {harness.SSEType, "\ufeffdata: LIST\n\n"},
		"SSE never finished":  {harness.SSEType, "data: LIST"},
		"SSE batch":           {harness.SSEType, "data: [LIST]\n\n"},
		"SSE of another name": {harness.SSEType, "event: other\ndata: LIST\n\n"},
		"SSE with two lists":  {harness.SSEType, "data: LIST\n\ndata: LIST\n\n"},
	} {
		g.ScriptList(form[0], form[1])
		t.Run(name, func(t *testing.T) {
			reply := g.In(harness.Sessions).List(t)
			harness.WantNoText(t, reply.Body, "delete_item")
			if reply.Error == nil {
				harness.WantText(t, reply.Body, "read_item")
			}
		})
	}
	for _, status := range []int{201, 202, 206, 400, 500} {
		g.Upstream.Handle("tools/list", func(x *harness.Exchange) {
			harness.AnswerStatus(status, "Content-Type", harness.JSONType)(x)
			g.Upstream.Answer(x)
		})
		harness.WantNoText(t, g.List(t).Body, "delete_item")
	}
}

// A server replays a list after Last-Event-ID, and may send one down a call's
// stream if the client gave both requests one id.
func TestListOnAnotherStreamIsFiltered(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	session := g.Initialize(t)
	for _, padding := range []int{0, 200_000} {
		replay := func(x *harness.Exchange) {
			x.Write(harness.SSEType, `id: e-2`+"\n"+`data: {"jsonrpc":"2.0","id":1,"result":{"tools":`+
				g.Upstream.Tools()+`,"x":"`+strings.Repeat("x", padding)+"\"}}\n\n")
		}
		g.Upstream.Handle("GET", replay)
		reply := session.With("Last-Event-ID", "e-1").Do(t, http.MethodGet, "").WantTools(t, "read_item")
		if got := g.Upstream.Requests("GET")[0].HTTP.Header.Get("Last-Event-ID"); got != "e-1" || reply.Events[0].ID != "e-2" {
			t.Errorf("Last-Event-ID %q, then %s", got, reply)
		}

		g.Upstream.Handle("read_item", replay)
		reply, _ = session.Send(t, http.MethodPost, harness.CallOf("read_item")).Drain()
		harness.WantNoText(t, reply.Body, "delete_item")
	}
}

func TestCompressedList(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("tools/list", func(x *harness.Exchange) {
		list := x.Response(`{"tools":` + g.Upstream.Tools() + `}`)
		accepted := x.HTTP.Header.Get("Accept-Encoding")
		var body bytes.Buffer
		switch {
		case strings.Contains(accepted, "br"): // one stored block, then an empty last one
			x.W.Header().Set("Content-Encoding", "br")
			head := (len(list)-1)<<4 | 1<<20
			body.Write(slices.Concat([]byte{byte(head), byte(head >> 8), byte(head >> 16)}, []byte(list), []byte{3}))
		case strings.Contains(accepted, "gzip"):
			x.W.Header().Set("Content-Encoding", "gzip")
			body.WriteString(gzipped(list))
		default:
			body.WriteString(list)
		}
		x.W.Header().Set("Content-Length", strconv.Itoa(body.Len()))
		x.Write(harness.JSONType, body.String())
	})
	for _, encoding := range []string{"gzip", "br", "gzip, deflate, br, zstd", "identity"} {
		reply := g.With("Accept-Encoding", encoding).List(t).WantTools(t, "read_item")
		length := reply.Header.Get("Content-Length")
		wrongLength := length != "" && length != strconv.Itoa(len(reply.Body))
		if reply.Header.Get("Content-Encoding") != "" || wrongLength {
			t.Errorf("%s: %d plain bytes came with %v", encoding, len(reply.Body), reply.Header)
		}
	}

	// An upstream that compresses unasked. The gate may fail, but may not pass it on.
	g.Upstream.Handle("tools/list", func(x *harness.Exchange) {
		x.W.Header().Set("Content-Encoding", "gzip")
		x.Write(harness.JSONType, gzipped(x.Response(`{"tools":`+g.Upstream.Tools()+`}`)))
	})
	if reply := g.With("Accept-Encoding", "gzip").List(t); reply.Error == nil {
		reply.WantTools(t, "read_item")
	}
}

func gzipped(text string) string {
	var out strings.Builder
	zw := gzip.NewWriter(&out)
	_, _ = io.WriteString(zw, text)
	zw.Close()
	return out.String()
}

func TestEmptyPageKeepsItsCursor(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "endpoint /mcp", "endpoint /none {\nceiling none\n}")
	g.Upstream.Handle("tools/list", func(x *harness.Exchange) {
		if x.Params.Cursor == "" {
			x.Result(`{"tools":[` + harness.Tool("first", "write") + `],"nextCursor":"page 2"}`)
		} else {
			x.Result(`{"tools":[` + harness.Tool("second", "read") + `]}`)
		}
	})
	harness.BothEras(t, func(t *testing.T, version string) {
		client := g.In(version)
		if reply := client.List(t).WantTools(t); reply.Result.NextCursor != "page 2" {
			t.Errorf("the cursor is lost: %s", reply)
		}
		client.Request(t, "tools/list", `{"cursor":"page 2"}`).WantTools(t, "second")
		client.At(g.Caddy.URL+"/none").Request(t, "tools/list", `{"cursor":"page 2"}`).WantTools(t)
		client.Call(t, "second", `{}`).WantResult(t)
		client.Call(t, "first", `{}`).WantToolError(t)
	})
}

func TestBytesAreKept(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	client := g.In(harness.Sessions)
	tool := `{ "x-new" : [1.50, 1E3, 9007199254740993], "name":"r\u0065ad_item", ` +
		`"description":"<é>\u00e9", "annotations":{"readOnlyHint":true} }`
	g.Upstream.SetTools(harness.Tool("hidden", "write"), tool)
	g.ScriptList(harness.JSONType, `{"jsonrpc":"2.0","id":ID,"result":{"x-before":-0.0,"tools":TOOLS,"x-after":1e400}}`)
	harness.WantText(t, client.List(t).WantTools(t, "read_item").Body, tool, `"x-before":-0.0`, `"x-after":1e400`)

	request := `{ "x-new":1.0, "params":{"arguments":{"n":9007199254740993,"Name":"a","name":"b"},"name":"read_item"},` +
		"\r\n" + `"method":"tools/call","id":9007199254740993,"jsonrpc":"2.0"}`
	response := `{"result":{"n":9007199254740993,"x-new":1.10,"content":[{"type":"text","text":"` +
		strings.Repeat("é", 2_500_000) + `"}]}, "id":9007199254740993,"jsonrpc":"2.0"}`
	for contentType, answer := range map[string]string{
		harness.JSONType: response,
		harness.SSEType:  "event: message\ndata: " + response + "\n\n",
	} {
		g.Upstream.Forget()
		g.Upstream.Handle("read_item", func(x *harness.Exchange) { x.Write(contentType, answer) })
		if reply := client.Post(t, request); reply.Body != answer {
			t.Errorf("%s: %d bytes became %d: %s", contentType, len(answer), len(reply.Body), reply)
		}
		if got := g.Upstream.WantRequests(t, "tools/call", 1)[0].Body; got != request {
			t.Errorf("the upstream got %s", got)
		}
	}
	harness.WantText(t, client.Post(t, strings.Replace(request, "read_item", "hidden", 1)).WantToolError(t).Body, `"id":9007199254740993`)
}
