package link

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/converse"
	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/wire"
)

// maxQuestions bounds the server's requests that wait for clients.
const maxQuestions = 1024

// incoming is a message from the server.
type incoming struct {
	raw, id, params, result, failure []byte
	method                           string
}

var envelopeNames = []string{"id", "method", "params", "result", "error"}

func parseIncoming(raw []byte) (m incoming, ok bool) {
	m.raw = raw
	err := rawjson.Read(raw, func(r *rawjson.Reader) error {
		return r.Object(envelopeNames, func(name string) error {
			value, err := r.Value()
			switch name {
			case "id":
				m.id = value
			case "method":
				m.method, _ = rawjson.String(value)
			case "params":
				m.params = value
			case "result":
				m.result = value
			default:
				m.failure = value
			}
			return err
		})
	})
	return m, err == nil && (m.method != "" || m.id != nil && (m.result != nil || m.failure != nil))
}

// Receive takes a message that may be for anyone.
func (l *link) Receive(raw []byte) bool { return l.route(raw, nil) }

// Receive takes a message that the transport knows to be for this request.
func (x *exchange) Receive(raw []byte) bool { return x.link.route(raw, x) }

func (l *link) route(raw []byte, from *exchange) bool {
	m, ok := parseIncoming(raw)
	switch {
	case !ok:
	case m.method == "":
		l.routeResponse(m, from)
	case m.id == nil:
		l.routeNotification(m, from)
	default:
		l.takeQuestion(m, from)
	}
	return ok
}

// find returns the request with an id of the link's, which some servers turn into a string.
func (l *link) find(id []byte) *exchange {
	n, _ := strconv.ParseUint(string(bytes.Trim(id, `"`)), 10, 64)
	l.mu.Lock()
	defer l.mu.Unlock()
	if x := l.exchanges[n]; x != nil && x.interest == nil {
		return x
	}
	return nil
}

func (l *link) routeResponse(m incoming, from *exchange) {
	x := l.find(m.id)
	if x == nil {
		x = from
	}
	if x == nil {
		return
	}
	if m.result != nil && m.result[0] == '{' {
		x.finish(m.result, nil)
	} else if refusal := wire.ErrorOf(http.StatusOK, m.raw); refusal != nil {
		x.finish(nil, refusal)
	} else {
		x.finish(nil, errors.New("its response has neither a result object nor an error code"))
	}
}

func (l *link) routeNotification(m incoming, from *exchange) {
	if m.method == wire.ToolsChanged {
		l.toolChanges.Add(1)
	}
	switch subscription := rawjson.Get(m.params, "_meta", wire.MetaSubscription); {
	case subscription != nil:
		if x := l.find(subscription); x != nil && x.client != nil {
			x.notify(wire.WithSubscription(m.raw, x.req.Message.ID))
		}
	case m.method == "notifications/progress":
		if x := l.find(rawjson.Get(m.params, "progressToken")); x != nil && x.progress != nil {
			x.notify(rawjson.SetIn(m.raw, []string{"params"}, rawjson.M("progressToken", x.progress)))
		}
	case m.method == wire.Cancelled:
		l.withdraw(rawjson.Get(m.params, "requestId"))
	case m.method == wire.ToolsChanged, m.method == "notifications/prompts/list_changed", strings.HasPrefix(m.method, "notifications/resources/"):
		l.broadcast(m)
	case from != nil && from.client != nil:
		from.notify(m.raw)
	default:
		if candidates := l.candidates(false); len(candidates) > 0 {
			candidates[0].notify(m.raw)
		}
	}
}

func (l *link) broadcast(m incoming) {
	uri := rawjson.Text(m.params, "uri")
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, x := range l.exchanges {
		if x.interest != nil && x.interest.Wants(m.method, uri) {
			x.notify(m.raw)
		}
	}
}

// candidates returns who may be meant by a message that does not say, likeliest
// first. Where that could be either of two people, it is nobody.
func (l *link) candidates(question bool) []*exchange {
	l.mu.Lock()
	defer l.mu.Unlock()
	var calls, listeners []*exchange
	for _, x := range l.exchanges {
		switch {
		case x.client == nil || x.req.Method() == wire.Listen:
		case x.interest == nil && (!question || converse.Interruptible(x.req.Method())):
			calls = append(calls, x)
		case x.interest != nil && x.interest.Rest && !l.kind.Shared:
			listeners = append(listeners, x)
		}
	}
	if slices.ContainsFunc(calls, func(x *exchange) bool { return x.req.Caller.ID != calls[0].req.Caller.ID }) {
		return nil
	}
	calls = slices.DeleteFunc(calls, func(x *exchange) bool { return x.abandoned })
	slices.SortFunc(calls, func(a, b *exchange) int { return cmp.Or(cmp.Compare(a.asking, b.asking), cmp.Compare(b.id, a.id)) })
	if question && len(calls) > 0 {
		calls[0].asking++ // so that a second question goes to another call
	}
	return append(calls, listeners...)
}

// takeQuestion puts a request of the server's to a client, and returns the answer.
func (l *link) takeQuestion(m incoming, from *exchange) {
	candidates := []*exchange{from}
	switch {
	case m.method == "ping":
		candidates = nil
	case from == nil || from.client == nil:
		candidates = l.candidates(true)
	}
	ctx, cancel := context.WithCancel(l.ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.questions) >= maxQuestions {
		cancel()
		return
	}
	l.questions[string(m.id)] = cancel
	go func() {
		defer l.withdraw(m.id)
		result, err := l.ask(ctx, m, candidates)
		l.mu.Lock()
		if len(candidates) > 0 && candidates[0].asking > 0 {
			candidates[0].asking--
		}
		l.mu.Unlock()
		if ctx.Err() == nil {
			_ = l.post("", converse.Respond(m.id, result, err)) // if it is lost, the server fails the call
		}
	}()
}

func (l *link) ask(ctx context.Context, m incoming, candidates []*exchange) ([]byte, error) {
	if m.method == "ping" {
		return []byte("{}"), nil
	}
	for _, x := range candidates {
		// Asked outside a call, roots replace the folders that the operator gave
		// a local server, and a client's paths mean nothing on this machine.
		if m.method == "roots/list" && l.kind.Local && x.interest != nil {
			continue
		}
		if result, err := x.client.Ask(ctx, m.method, m.params); !errors.Is(err, converse.ErrGone) {
			return result, err
		}
	}
	return nil, converse.Unaskable(m.method)
}

func (l *link) withdraw(id []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.questions[string(id)]; cancel != nil {
		cancel()
		delete(l.questions, string(id))
	}
}
