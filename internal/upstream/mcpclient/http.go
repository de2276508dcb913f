package mcpclient

import (
	"bytes"
	"context"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// A session costs the gate one idle connection.
const maxSessions, maxSessionsPerCaller = 10_000, 64

var (
	errStreamEnded = &retrypolicy.Failure{Err: upstream.PublicError("its event stream ended")}
	errSessionLost = &retrypolicy.Failure{Err: upstream.PublicError("it has lost the gate's session")}
)

// onSession returns a request as it goes on a session that the gate holds.
func onSession(req *upstream.Request, op upstream.Op, session, version string) *upstream.Request {
	out := *req
	out.Op, out.Session, out.Version = op, session, version
	if op != upstream.Post {
		out.Message = nil
	}
	return &out
}

// unknownSession reports whether a status is one that servers give a session they do not have.
func unknownSession(status int) bool {
	return status == http.StatusNotFound || status == http.StatusBadRequest
}

// sessionLost reports whether a server turned a message away for its session.
// Some give the same statuses to a call that ran and failed, which must not be
// sent again. So the session counts as lost only if a ping is turned away too,
// and not just because the server has no ping.
func sessionLost(ctx context.Context, req *upstream.Request, status int, post func(context.Context, *upstream.Request, *upstream.MessageSink) error) bool {
	if !unknownSession(status) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, asideTimeout)
	defer cancel()
	id, heard := wire.NewID(), false
	sink := &upstream.MessageSink{Each: func(p sse.Part, _ *wire.Summary) error {
		refusal := wire.ErrorOf(status, p.Data)
		heard = refusal != nil && refusal.Code == wire.CodeMethodNotFound && bytes.Equal(rawjson.Get(p.Data, "id"), id)
		return nil
	}}
	err := post(ctx, req.WithMessage(&wire.Message{ID: id, Method: "ping", Raw: wire.Request(id, "ping", nil)}), sink)
	return err == nil && sink.Head.Status == status && !heard
}

// endLost fails the message that found a session lost, as one that was never
// taken, and then the connection, so that a retry gets a new one.
func endLost(reply, connection Inbox) error {
	err := NotSent(errSessionLost)
	if reply != nil {
		reply.End(err)
	}
	connection.End(errSessionLost)
	return err
}

func turnedAway(req *upstream.Request, status int) error {
	if method := req.Method(); status == http.StatusBadRequest && !policy.KnownMethod(method) && !policy.Housekeeping(method) {
		return upstream.MethodNotFound(req) // Go's SDK says that in plain text
	}
	return wire.Errorf(http.StatusBadGateway, wire.CodeInternal, "The upstream turned the request away with HTTP %d %s.", status, http.StatusText(status))
}
