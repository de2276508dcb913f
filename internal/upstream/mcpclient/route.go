package mcpclient

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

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
	return m, err == nil && (m.method != "" || m.isResponse())
}

func (m incoming) isResponse() bool {
	return m.method == "" && m.id != nil && (m.result != nil || m.failure != nil)
}

var errGarbled = errors.New("its response is not valid JSON")

// Receive takes a message that may be for anyone.
func (l *link) Receive(raw []byte) bool { return l.route(raw, nil) }

// Receive takes a message that the transport knows to be for this request.
func (x *exchange) Receive(raw []byte) bool { return x.link.route(raw, x) }

func (l *link) route(raw []byte, from *exchange) bool {
	m, ok := parseIncoming(raw)
	switch {
	case !ok && m.isResponse():
		l.settle(m.id, from, nil, errGarbled) // as with Python's NaN; no other response will come
	case !ok:
	case m.method == "":
		result, err := m.outcome()
		l.settle(m.id, from, result, err)
	case m.id == nil || m.id[0] == 'n':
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

func (l *link) settle(id []byte, from *exchange, result []byte, err error) {
	x := l.find(id)
	if x == nil {
		x = from
	}
	if x == nil {
		return
	}
	if !x.finish(result, err) {
		l.remove(x) // it was abandoned, and is now known to be over
	}
}

func (m incoming) outcome() ([]byte, error) {
	if m.result != nil && m.result[0] == '{' {
		return m.result, nil
	}
	if refusal := wire.ErrorOf(http.StatusOK, m.raw); refusal != nil {
		return nil, refusal
	}
	return nil, errors.New("its response has neither a result object nor an error code")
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
		id := rawjson.Get(m.params, "requestId")
		l.withdraw(id)
		if x := l.find(id); x != nil && x.req.Method() == wire.Listen && x.client != nil {
			x.finish([]byte("{}"), nil) // how a modern server on stdio ends a subscription
		}
	case m.method == wire.ToolsChanged, m.method == "notifications/prompts/list_changed", strings.HasPrefix(m.method, "notifications/resources/"):
		l.broadcast(m)
	case from != nil && from.client != nil:
		from.notify(m.raw)
	case l.kind.Shared && (m.method != "notifications/message" || m.ofTask()):
		// Such as a task's status: its call has ended, and whoever is in one now is someone else.
	default:
		for _, x := range l.candidates(false) {
			if m.method != "notifications/message" || x.takesLog() {
				x.notify(m.raw)
				break
			}
		}
	}
}

// ofTask reports whether a message belongs to work that goes on after its call.
func (m incoming) ofTask() bool {
	return rawjson.Get(m.params, "_meta", wire.MetaRelatedTask) != nil
}

// takesLog is false for a modern request that has not asked for log messages.
func (x *exchange) takesLog() bool {
	return !x.req.Modern() || rawjson.Get(x.req.Message.Meta, wire.MetaLogLevel) != nil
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
