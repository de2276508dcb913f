package caddymodule

import (
	"net/http"
	"strconv"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddy-reach/caddy-reach/internal/admin/status"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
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

// Identified gives later handlers and the access log the request's placeholders.
// They are worked out when they are asked for, which most never are.
func (o *observer) Identified(r *http.Request, req *upstream.Request) {
	repl, own := replacer(r), placeholders(req)
	if o.ownsIdentity {
		for _, key := range [...]string{userID, userEmail, userTeams} {
			// What an earlier handler set or mapped would come first.
			if _, claimed := repl.Get(key); claimed {
				value, _ := own(key)
				repl.Set(key, value)
			}
		}
	}
	repl.Map(own)
}

func (o *observer) Rejected(status int) {
	o.rejected.WithLabelValues(o.endpoint, strconv.Itoa(status)).Inc()
}

func (o *observer) Streams(delta int) { o.streams.WithLabelValues(o.endpoint).Add(float64(delta)) }

func (o *observer) ended(rec *gate.Record) {
	req := rec.Request
	level, _ := levelAndCeiling(req)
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
	if line := o.audit.Check(zap.InfoLevel, "call"); line != nil {
		line.Write(zap.Inline((*auditLine)(rec)))
	}
}

// auditLine writes a record's fields straight to the log's encoder.
type auditLine gate.Record

func (a *auditLine) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	req := a.Request
	enc.AddString("who", req.Caller.ID)
	if req.Caller.Email != "" {
		enc.AddString("email", req.Caller.Email)
	}
	enc.AddString("client", req.Caller.Client)
	if req.Method() == wire.ToolsCall {
		enc.AddString("tool", req.Message.Name[:min(len(req.Message.Name), maxLoggedName)])
	} else {
		enc.AddString("tool", "method:"+req.Method())
	}
	level, ceiling := levelAndCeiling(req)
	enc.AddString("level", level)
	enc.AddString("ceiling", ceiling)
	enc.AddString("decision", (*gate.Record)(a).Decision())
	enc.AddInt("attempts", a.Attempts)
	enc.AddString("outcome", string(a.Outcome))
	enc.AddDuration("duration", a.Duration)
	return nil
}

// levelAndCeiling are empty for a request that was not decided.
func levelAndCeiling(req *upstream.Request) (level, ceiling string) {
	if d := &req.Decision; d.Class != nil {
		return d.Level.String(), d.Ceiling.String()
	}
	return "", ""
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
