package serve

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

func (x *exchange) result(resp *http.Response, body []byte) ([]byte, error) {
	status, note := resp.StatusCode, ""
	if len(body) > maxAnswer {
		body, note = nil, fmt.Sprintf("Its body is over the limit of %d MiB, and is left out.", maxAnswer>>20)
	}
	a := x.read(resp, body)
	switch {
	case isFailure(status):
		return nil, &retrypolicy.Failure{
			Status: status, RetryAfter: retrypolicy.ParseRetryAfter(resp.Header.Get("Retry-After"), time.Now()),
			Err: upstream.ToolFailure(errorText(status, note, &a) + "\n"),
		}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		note = x.advice(status)
	case status >= 400:
	case note != "" && x.reads():
		note += " Ask for less."
	case x.admitsFailure(a):
		note = "Its body says that the request failed."
	default:
		return x.success(resp, a, note), nil
	}
	return nil, wire.ToolError(errorText(status, note, &a), x.peer.Modern())
}

// isFailure reports whether a status is the gate's to retry, or to call an unknown outcome.
func isFailure(status int) bool {
	return status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

// admitsFailure recognises the envelopes of APIs that answer 200 to everything.
// What is read may be a record of something else's failure, so there it takes an error too.
func (x *exchange) admitsFailure(a answer) bool {
	if a.form != formJSON || !bytes.Contains(a.data, []byte(`"ok":false`)) && !bytes.Contains(a.data, []byte(`"success":false`)) {
		return false
	}
	failed := string(rawjson.Get(a.data, "ok")) == "false" || string(rawjson.Get(a.data, "success")) == "false"
	return failed && (!x.reads() || rawjson.Get(a.data, "error") != nil || rawjson.Get(a.data, "errors") != nil)
}

func (x *exchange) advice(status int) string {
	var needs []string
	for _, scopes := range x.Scopes {
		if len(scopes) > 0 {
			needs = append(needs, strings.Join(scopes, " and "))
		}
	}
	text := "The API's document names no permission for this operation."
	if needs != nil {
		text = "The API's document asks for the permission " + strings.Join(needs, ", or ") + "."
	}
	switch {
	case !x.callersOwn:
		return text + " Reconnecting will not help: the API gets the credential that the operator configured, and only the operator can change that."
	case status == http.StatusUnauthorized:
		return text + " The API got your own token: reconnecting with a valid one could help."
	}
	return text + " The API got your own token: reconnecting could help only with one that is permitted more."
}

const (
	answered = "The API answered HTTP "
	// maxErrorBody holds any real error, and not the whole of a proxy's page.
	maxErrorBody = 16 << 10
)

func statusLine(status int, note string) string {
	return strings.TrimSpace(strings.TrimSpace(fmt.Sprint(answered, status, " ", http.StatusText(status))) + ". " + note)
}

// errorText has the status on its first line and the body after it, which [ReadResult] relies on.
func errorText(status int, note string, a *answer) string {
	text := statusLine(status, note)
	switch {
	case a == nil || a.form == formEmpty || a.form == formBinary:
		return text
	case len(a.data) > maxErrorBody:
		return text + "\n" + string(a.data[:maxErrorBody]) + "… (cut)"
	}
	return text + "\n" + string(bytes.TrimSpace(a.data))
}

var (
	// shownHeaders lead to the next page, or to what was made.
	shownHeaders = []string{"Link", "Location", "X-Total-Count", "X-Total", "X-Next-Page"}
	// bodyHeaders are all that HEAD and OPTIONS have to tell.
	bodyHeaders = append([]string{"Allow", "Content-Type", "Content-Length", "Etag", "Last-Modified"}, shownHeaders...)
)

func (x *exchange) success(resp *http.Response, a answer, note string) []byte {
	var content [][]byte
	var structured []byte
	switch a.form {
	case formEmpty:
		content = append(content, wire.TextContent(statusLine(resp.StatusCode, note)))
	case formBinary:
		a.mediaType = cmp.Or(a.mediaType, "application/octet-stream")
		about := fmt.Sprintf("Its body is %d bytes of %s.", len(a.data), a.mediaType)
		content = append(content, wire.TextContent(statusLine(resp.StatusCode, about)), x.binaryContent(a))
	default:
		content = append(content, wire.TextContent(string(a.data)))
	}
	// Before 2026-07-28 it must be an object, and before 2025-06-18 there is none.
	if a.form == formJSON && (x.peer.Modern() || a.data[0] == '{' && cmp.Or(x.peer.Revision, x.peer.Version) >= "2025-06-18") {
		structured = a.data
	}
	names := shownHeaders
	if x.Method == http.MethodHead || x.Method == http.MethodOptions {
		names = bodyHeaders
	}
	var lines []string
	for _, name := range names {
		for _, value := range resp.Header[name] {
			lines = append(lines, name+": "+value)
		}
	}
	if lines != nil {
		content = append(content, wire.TextContent(x.secrets.hideText(strings.Join(lines, "\n"))))
	}
	meta := fmt.Appendf(nil, `{"%s":%d,"%s":"%s"}`, metaStatus, resp.StatusCode, metaForm, a.form)
	members := []rawjson.Member{wire.Complete, rawjson.M("_meta", meta), rawjson.M("content", rawjson.Array(content...)), rawjson.M("structuredContent", structured)}
	if !x.peer.Modern() { // a modern result has its type first, where it is found without reading the rest
		members = members[1:]
	}
	return rawjson.Object(members...)
}

func (x *exchange) binaryContent(a answer) []byte {
	data, mediaType := rawjson.Quote(base64.StdEncoding.EncodeToString(a.data)), rawjson.M("mimeType", rawjson.Quote(a.mediaType))
	if kind, _, _ := strings.Cut(a.mediaType, "/"); isShownImage(a.mediaType) || kind == "audio" {
		return rawjson.Object(rawjson.M("type", rawjson.Quote(kind)), rawjson.M("data", data), mediaType)
	}
	return rawjson.Object(rawjson.M("type", rawjson.Quote("resource")), rawjson.M("resource",
		rawjson.Object(rawjson.M("uri", rawjson.Quote(x.secrets.hideText("api:"+x.out.Path))), mediaType, rawjson.M("blob", data))))
}
