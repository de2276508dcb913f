package caddymodule

import (
	"net/http"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-reach/caddy-reach/internal/gate"
	"github.com/caddy-reach/caddy-reach/internal/status"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/policy"
)

// maxLoggedName cuts a tool name that a client made up.
const maxLoggedName = 256

// observer reports what happens at one endpoint to the audit log, metrics and /status.
type observer struct {
	*metrics
	activity *status.Activity
	audit    *zap.Logger
	endpoint string
	// ownsIdentity is false where an earlier handler says who the caller is.
	ownsIdentity bool
}

func (o *observer) Identified(r *http.Request, c *policy.Caller) {
	if !o.ownsIdentity {
		return
	}
	// These replace what any earlier handler set, and reach the access log.
	repl := replacer(r)
	repl.Set(userID, c.ID)
	repl.Set(userEmail, c.Email)
	repl.Set(userTeams, strings.Join(c.Teams, ","))
}

func (o *observer) Rejected(status int) {
	o.rejected.WithLabelValues(o.endpoint, strconv.Itoa(status)).Inc()
}

func (o *observer) Streams(delta int) { o.streams.WithLabelValues(o.endpoint).Add(float64(delta)) }

func (o *observer) ended(rec *gate.Record) {
	req := rec.Request
	level, ceiling := "", ""
	if d := req.Decision; d.Class != nil {
		level, ceiling = d.Level.String(), d.Ceiling.String()
	}
	if !req.Listens() {
		o.duration.WithLabelValues(o.endpoint, methodLabel(req), string(rec.Outcome)).Observe(rec.Duration.Seconds())
	}
	if rec.Attempts > 1 {
		o.retries.WithLabelValues(o.endpoint, level).Add(float64(rec.Attempts - 1))
	}
	decision := rec.Decision()
	if decision == "" {
		return
	}
	o.activity.Add(rec)
	o.decisions.WithLabelValues(o.endpoint, level, decision).Inc()
	line := o.audit.Check(zap.InfoLevel, "call")
	if line == nil {
		return
	}
	tool, email := "method:"+req.Method(), zap.Skip()
	if req.Method() == wire.ToolsCall {
		tool = req.Message.Name[:min(len(req.Message.Name), maxLoggedName)]
	}
	if req.Caller.Email != "" {
		email = zap.String("email", req.Caller.Email)
	}
	line.Write(
		zap.String("endpoint", o.endpoint), zap.String("who", req.Caller.ID), email, zap.String("client", req.Caller.Client),
		zap.String("tool", tool), zap.String("level", level), zap.String("ceiling", ceiling), zap.String("decision", decision),
		zap.Int("attempts", rec.Attempts), zap.String("outcome", string(rec.Outcome)), zap.Duration("duration", rec.Duration),
	)
}

func methodLabel(req *upstream.Request) string {
	switch method := req.Method(); {
	case req.Op == upstream.EndSession:
		return "end_session"
	case method == "":
		return "response"
	case policy.KnownMethod(method):
		return method
	}
	return "other"
}
