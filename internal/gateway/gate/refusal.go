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
	removedInEra := req.Method() == "tasks/list" && req.Modern()
	if !policy.KnownMethod(req.Method()) || removedInEra {
		refusal.Status = wire.StatusOf(wire.CodeMethodNotFound, req.Modern())
		refusal.Code = wire.CodeMethodNotFound
		return refusal
	}
	if d.Verdict == policy.AboveToken && g.Challenge != nil {
		g.addChallenge(refusal, req)
	}
	return refusal
}

// addChallenge asks the client to come back with a token for the call's level, if that can help.
func (g *Gate) addChallenge(refusal *wire.Error, req *upstream.Request) {
	challenge, inResult := g.Challenge(req.Path, req.Caller, req.Decision.Level)
	if challenge == "" {
		return
	}
	if inResult && refusal.Result != nil {
		member := rawjson.M("mcp/www_authenticate", rawjson.Array(rawjson.Quote(challenge)))
		refusal.Result = rawjson.SetIn(refusal.Result, []string{"_meta"}, member)
		return
	}
	refusal.Status = http.StatusForbidden
	refusal.Result = nil
	refusal.Header = http.Header{"Www-Authenticate": {challenge}}
}
