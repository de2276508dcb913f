// Package gate is the path of a message: decide, confirm, retry, send upstream, and
// filter what comes back. It knows nothing of how the message arrived.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ratelimit"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// DefaultListTTL is how long clients may keep a tool list.
const DefaultListTTL = 5 * time.Minute

// Config describes the gate of one endpoint.
type Config struct {
	Policy   *policy.Policy
	Upstream upstream.Upstream
	// Credentials says how the upstream knows each caller. With none, it is told nothing.
	Credentials upstream.CredentialSource
	// CacheHints holds the TTL of cacheable methods. Default: DefaultListTTL
	// for tools/list, and the upstream's own for the others.
	CacheHints map[string]time.Duration
	// StepUp lists the tools that a person could be granted by signing in
	// again, and not only those that the token can call now.
	StepUp bool
	// Challenge returns the WWW-Authenticate value that asks a caller to come
	// back with a token for a level, or "" if that cannot help. inResult says
	// that the client looks for it in a tool result. Optional.
	Challenge func(path string, c *policy.Caller, need policy.Level) (challenge string, inResult bool)
	// Limiter applies the rate limits. Several gates may share one. Optional.
	Limiter *ratelimit.Limiter
	// Confirmer holds calls back for a person. Optional.
	Confirmer Confirmer
	// Observe is told of every request once it has ended. Optional.
	Observe func(*Record)
	Logger  *slog.Logger
}

// Gate guards one upstream. It is itself an Upstream, whose only errors are
// *wire.Error and those of the sink and the context.
type Gate struct {
	Config
	filter  *toolsfilter.Filter
	catalog catalog
	logged  loggedLists
}

// New returns a gate.
func New(cfg Config) *Gate {
	g := &Gate{Config: cfg, filter: toolsfilter.New(cfg.Policy)}
	if g.Credentials == nil {
		g.Credentials, _ = cfg.Upstream.(upstream.CredentialSource)
	}
	g.catalog.watcher, _ = cfg.Upstream.(upstream.ToolWatcher)
	return g
}

// transaction is one request on its way through the gate.
type transaction struct {
	Record
	relay
	// question is the answer to a call that needs a person to agree first.
	question []byte
	// reached is true once an attempt may have reached the upstream.
	reached bool
	// refunds give back the approval and the share of the rate limits that the call has spent.
	refunds []func(context.Context)
}

// Send takes a request through the gate.
func (g *Gate) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	return g.handle(ctx, &transaction{Record: Record{Request: req}}, sink)
}

// SendFromScript is Send for a call that a model's script makes. It also says what became of the call.
func (g *Gate) SendFromScript(ctx context.Context, req *upstream.Request, sink upstream.Sink) (*Record, error) {
	x := &transaction{Record: Record{Request: req, fromScript: true}}
	err := g.handle(ctx, x, sink)
	return &x.Record, err
}

func (g *Gate) handle(ctx context.Context, x *transaction, sink upstream.Sink) error {
	req := x.Request
	if g.Confirmer != nil && req.Message != nil && !req.Message.IsRequest() {
		if taken, err := g.Confirmer.Deliver(ctx, req); err != nil {
			return err
		} else if taken {
			return upstream.Answer(sink, interact.Accepted, nil)
		}
	}
	req.Began = time.Now()
	x.relay = relay{gate: g, req: req, out: sink}
	err := g.admit(ctx, &x.Record)
	if err == nil && req.Decision.Class != nil {
		err = g.hold(ctx, x)
	}
	switch {
	case err != nil:
		x.Outcome = Refused
	case x.question != nil:
		x.Outcome = Refused
		err = upstream.Answer(sink, upstream.OK, wire.Result(req.Message.ID, x.question))
	default:
		err = g.forward(ctx, x)
	}
	if !x.reached {
		x.refund(ctx)
	}
	if err != nil && ctx.Err() != nil {
		x.Outcome, err = Cancelled, ctx.Err()
	}
	if g.Observe != nil {
		x.Duration = time.Since(req.Began)
		g.Observe(&x.Record)
	}
	return err
}

// admit returns nil only for a request that may go upstream.
func (g *Gate) admit(ctx context.Context, rec *Record) error {
	req := rec.Request
	if err := g.identify(ctx, req); err != nil {
		rec.Reason = NoCredential
		return err
	}
	method := req.Method()
	switch {
	case method == "" || policy.Housekeeping(method):
		return nil
	case method == wire.ToolsCall:
		return g.admitCall(ctx, rec)
	case !policy.KnownMethod(method) && policy.KnownMethod(strings.ToLower(method)):
		// A server that ignores case would run it with none of its checks.
		rec.Reason = Malformed
		return wire.Errorf(wire.StatusOf(wire.CodeMethodNotFound, req.Modern()), wire.CodeMethodNotFound, "Unknown method %s: did you mean %s?", method, strings.ToLower(method))
	}
	req.Decision = g.Policy.ClassifyMethod(method).Decide(req.Caller, nil)
	return g.refusal(req)
}

func (g *Gate) admitCall(ctx context.Context, rec *Record) error {
	req := rec.Request
	// What rules refuse whatever the tool says of itself needs no list.
	tool := g.catalog.find(req, req.Began)
	if tool == nil {
		d := g.Policy.Classify(policy.Tool{Name: req.Message.Name}).Listing(req.Caller)
		if d.Verdict == policy.Never {
			req.Decision = d
			return g.refusal(req)
		}
		var err error
		tool, err = g.lookUp(ctx, req)
		switch {
		case tool != nil:
		case d.Verdict == policy.Denied:
			req.Decision = d
			return g.refusal(req)
		case err != nil:
			rec.Reason = NoList
			return g.listFailure(req, err)
		default:
			rec.Reason = UnknownTool
			return wire.Errorf(http.StatusOK, wire.CodeInvalidParams, "Unknown tool: %.200q. Nothing was sent to the server.", req.Message.Name)
		}
	}
	req.Decision, req.HeaderParams = tool.Class.Decide(req.Caller, req.Message.Arguments), wire.HeaderParamsOf(tool)
	if rec.fromScript && tool.AppOnly {
		// A client keeps such a tool from its model, but cannot see into a script.
		rec.Reason = AppOnly
		return req.Refusal("Refused. Only a person may use this tool, through the server's app." + nothingSent)
	}
	if err := g.refusal(req); err != nil || !req.HasParamHeaders {
		return err
	}
	for _, p := range wire.HeaderParamsOf(tool) {
		if err := p.Check(req.Header, req.Message.Arguments); err != nil {
			rec.Reason = Malformed
			return err
		}
	}
	return nil
}

// forward sends an admitted request under the retry policy.
func (g *Gate) forward(ctx context.Context, x *transaction) error {
	req := x.req
	defer x.collector.Release()
	if answered, err := x.fromMemory(req.Began); answered {
		x.Outcome = OK
		return err
	}
	var err error
	x.Attempts, _ = retrypolicy.Do(ctx, retryLevel(req), func() error {
		x.begin()
		err = x.end(g.Upstream.Send(ctx, req, &x.relay))
		x.reached = x.reached || x.started || !neverSent(err)
		if x.started {
			return nil // the client has part of this answer, so there can be no other
		}
		return err
	})
	x.Outcome = x.outcome
	if err == nil || ctx.Err() != nil {
		return err
	}
	if x.outErr != nil {
		if !errors.As(x.outErr, new(*wire.Error)) {
			x.Outcome = Cancelled
		}
		return x.outErr
	}
	x.Outcome, err = g.failure(req, err, x.Attempts)
	return err
}

// retryLevel is the level under which a request is retried.
func retryLevel(req *upstream.Request) policy.Level {
	switch {
	case req.Decision.Class != nil:
		return req.Decision.Level
	case req.Op == upstream.OpenStream, req.Message != nil && req.Message.IsRequest():
		return policy.Read
	}
	return policy.Write // a notification, a response or the end of a session
}
