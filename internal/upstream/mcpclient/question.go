package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// maxQuestions bounds the server's requests that wait for clients.
const maxQuestions = 1024

// candidates returns who may be meant by a message that does not say, likeliest
// first. Where that could be either of two people, it is nobody.
func (l *link) candidates(question bool) []*exchange {
	l.mu.Lock()
	defer l.mu.Unlock()
	var calls, listeners []*exchange
	for _, x := range l.exchanges {
		switch {
		case x.client == nil || x.req.Method() == wire.Listen:
		case x.interest == nil && (!question || interact.MayAskForInput(x.req.Method())):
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
	case m.method == "ping", l.kind.Shared && m.ofTask():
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
			_ = l.post("", interact.Respond(m.id, result, err)) // if it is lost, the server fails the call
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
		if result, err := x.client.Ask(ctx, m.method, m.params); !errors.Is(err, interact.ErrGone) {
			return result, err
		}
	}
	return nil, interact.CannotAsk(m.method)
}

func (l *link) withdraw(id []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.questions[string(id)]; cancel != nil {
		cancel()
		delete(l.questions, string(id))
	}
}
