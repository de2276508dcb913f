package telemetry

import (
	"go.uber.org/zap/zapcore"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// maxLoggedName cuts a tool name that a client made up.
const maxLoggedName = 256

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
