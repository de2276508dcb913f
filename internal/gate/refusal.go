package gate

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const nothingSent = " Nothing was sent to the server."

// refusal returns the answer to a request that the policy refuses, or nil.
func (g *Gate) refusal(req *upstream.Request) error {
	d := req.Decision
	if d.Allowed() {
		return nil
	}
	refusal := refuse(req, "Refused. "+d.Explain()+nothingSent)
	if !policy.KnownMethod(req.Method()) {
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

// refuse puts text in the form in which the client is likeliest to show it.
func refuse(req *upstream.Request, text string) *wire.Error {
	if req.Method() == wire.ToolsCall {
		return wire.ToolError(text, req.Modern())
	}
	return &wire.Error{Status: http.StatusOK, Code: wire.CodeRefused, Message: text}
}

// unlisted refuses a call because the upstream's tools could not be listed.
func (g *Gate) unlisted(req *upstream.Request, cause error) error {
	refusal := *g.describe(req, cause, 1)
	refusal.Message = fmt.Sprintf("The gate could not list the server's tools to check %.200q, so the call was not sent. %s", req.Message.Name, refusal.Message)
	return &refusal
}

// failure returns the answer to a request that the upstream did not answer.
func (g *Gate) failure(req *upstream.Request, cause error, attempts int) (Outcome, error) {
	answer := g.describe(req, cause, attempts)
	if _, settled := errors.AsType[*wire.Error](cause); settled || req.Decision.Class == nil {
		return Failed, answer
	}
	if f, ok := errors.AsType[*retrypolicy.Failure](cause); req.Decision.Level == policy.Read || ok && !f.MayHaveActed() {
		if req.Decision.Level != policy.Read {
			answer.Message += " The call was not carried out."
		}
		return Failed, answer
	}
	// With a status of 5xx, a proxy or client might repeat it.
	return Unknown, refuse(req, answer.Message+" The outcome is unknown: the call may have been carried out. Check whether it was before you repeat it.")
}

// describe tells the caller what went wrong, and the operator why.
func (g *Gate) describe(req *upstream.Request, cause error, attempts int) *wire.Error {
	answer, settled := errors.AsType[*wire.Error](cause)
	if !settled || answer.Status >= http.StatusInternalServerError {
		g.Logger.Error("the upstream failed", "method", req.Method(), "who", req.Caller.ID, "attempts", attempts, "error", cause.Error())
	}
	if settled {
		return answer
	}
	answer = &wire.Error{Status: http.StatusBadGateway, Code: wire.CodeInternal}
	f, ok := errors.AsType[*retrypolicy.Failure](cause)
	switch {
	case !ok:
		answer.Message = "The upstream's answer cannot be passed on: " + cause.Error() + "."
		return answer
	case f.NeverSent:
		answer.Message = "The gate could not connect to the upstream"
	case f.Status == 0:
		answer.Message = "The upstream gave no complete answer"
	default:
		answer.Message = fmt.Sprintf("The upstream answered HTTP %d %s", f.Status, http.StatusText(f.Status))
	}
	if said, ok := errors.AsType[upstream.Said](cause); ok {
		answer.Message += ": " + string(said)
	}
	if attempts > 1 {
		answer.Message += fmt.Sprintf(" (%d attempts)", attempts)
	}
	answer.Message += "."
	switch f.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		answer.Status = f.Status
	}
	if f.RetryAfter > 0 {
		tellToWait(answer, f.RetryAfter)
	}
	return answer
}

func tellToWait(answer *wire.Error, wait time.Duration) {
	seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
	answer.Message += " Try again in " + seconds + " seconds."
	answer.Header = http.Header{"Retry-After": {seconds}}
}
