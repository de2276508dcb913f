package doctor

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/merge"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

const (
	// serverAttempts gives a server that is just starting some time to answer.
	serverAttempts = 5
	serverPause    = time.Second
)

// servers says which of an endpoint's servers answer. It has no finding for an endpoint that merges none.
func (e *Exam) servers(ctx context.Context) Finding {
	if !e.listed {
		return Finding{}
	}
	// A merged endpoint refuses a name that it does not have, and says which it has.
	refusal, err := e.listWith(ctx, url.Values{"servers": {"?"}})
	if err != nil {
		return Finding{}
	}
	names := textsIn(rawjson.Get(refusal.body, "error", "data", "servers"))
	if len(names) == 0 {
		return Finding{}
	}

	var silent []string
	for attempt := 1; ; attempt++ {
		list, err := e.listWith(ctx, url.Values{"codemode": {"false"}})
		if err != nil {
			return unreachable(err)
		}
		if rawjson.Get(list.body, "result") == nil {
			return failed("Run `caddy mcp tools` on the server, and read Caddy's log.", "The list gets %s", list)
		}
		silent = textsIn(rawjson.Get(list.body, "result", "_meta", merge.MetaUnanswered))
		if len(silent) == 0 {
			return ok("All answer: %s.", strings.Join(names, ", "))
		}
		if attempt == serverAttempts {
			break
		}
		select {
		case <-ctx.Done():
			return unreachable(ctx.Err())
		case <-time.After(serverPause):
		}
	}

	detail := "Down or slow: " + strings.Join(silent, ", ") + "."
	answering := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(silent, name) })
	if len(answering) > 0 {
		detail += " Answering: " + strings.Join(answering, ", ") + "."
	}
	return failed("Run `caddy mcp tools --server "+silent[0]+"` on the server, or see /status.", "%s", detail)
}

// listWith asks for the tools with another query in the endpoint's URL.
func (e *Exam) listWith(ctx context.Context, query url.Values) (*response, error) {
	other := *e
	other.URL = new(*e.URL)
	other.URL.RawQuery = query.Encode()
	return other.request(ctx, wire.ToolsList, isResponse)
}

func textsIn(array []byte) (texts []string) {
	for _, element := range rawjson.Elements(array) {
		if text, isText := rawjson.String(element); isText {
			texts = append(texts, text)
		}
	}
	return texts
}
