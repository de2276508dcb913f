package gate

import (
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

const nothingSent = " Nothing was sent to the server."

// refusal returns the answer to a request that the policy refuses, or nil.
func (g *Gate) refusal(req *upstream.Request) error {
	d := req.Decision
	if d.Allowed() {
		return nil
	}
	refusal := req.Refusal("Refused. " + d.Explain() + nothingSent)
	if !policy.KnownMethod(req.Method()) || req.Method() == "tasks/list" && req.Modern() { // which that era does not have
		refusal.Status, refusal.Code = wire.StatusOf(wire.CodeMethodNotFound, req.Modern()), wire.CodeMethodNotFound
		return refusal
	}
	if d.Verdict != policy.AboveToken || g.Challenge == nil {
		return refusal
	}
	switch challenge, inResult := g.Challenge(req.Path, req.Caller, d.Level); {
	case challenge == "":
	case inResult && refusal.Result != nil:
		refusal.Result = rawjson.SetIn(refusal.Result, []string{"_meta"}, rawjson.M("mcp/www_authenticate", rawjson.Array(rawjson.Quote(challenge))))
	default:
		refusal.Status, refusal.Result = http.StatusForbidden, nil
		refusal.Header = http.Header{"Www-Authenticate": {challenge}}
	}
	return refusal
}
