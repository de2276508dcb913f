// Package mcpserver makes a backend into an MCP server for clients of either era.
// It speaks the parts of the protocol that differ between them: handshake or
// discovery, sessions, subscriptions, cancellation and log levels.
package mcpserver

import (
	"context"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/keyedpool"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// Server is the Upstream that a backend makes.
type Server struct {
	backend  upstream.Backend
	name     string
	desk     interact.PendingInput
	sessions keyedpool.Pool[sessionKey, *session]
}

// New returns a server. name marks its session ids and request states, so two
// servers behind one endpoint need different ones.
func New(name string, backend upstream.Backend) *Server {
	s := &Server{backend: backend, name: name, desk: interact.PendingInput{Name: name}}
	s.sessions = keyedpool.Pool[sessionKey, *session]{
		New: newSession, Drop: (*session).end,
		Max: 100_000, MaxPerOwner: 20_000, Idle: 10 * time.Minute,
	}
	return s
}

// Send implements upstream.Upstream.
func (s *Server) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	switch {
	case req.Op == upstream.Post && req.Message.Method == "":
		s.desk.Deliver(req) // a late response has nowhere to go, and that is no fault of the client's
		return upstream.Answer(sink, interact.Accepted, nil)
	case req.Stateless():
		return s.serveModern(ctx, req, sink)
	}
	return s.serveLegacy(ctx, req, sink)
}

// Close ends the subscriptions of idle sessions, and the calls that wait for an answer.
func (s *Server) Close() {
	s.desk.Close()
	s.sessions.Close()
}

// call is the job that hands a request to the backend.
func (s *Server) call(p *upstream.Peer) interact.Job {
	return func(ctx context.Context, client upstream.Client) ([]byte, error) {
		return s.backend.Call(ctx, p, tactful{client, p.Capabilities, func() int { return leastSeverity(p.LogLevel, p.Modern()) }})
	}
}

// leastSeverity is that of the log messages which a client gets. A modern one
// gets none unless it asks.
func leastSeverity(level string, modern bool) int {
	if level == "" && modern {
		return upstream.SeverityOff
	}
	return upstream.Severity(level)
}

// tactful keeps from a client the log messages and questions that it has not asked for.
type tactful struct {
	upstream.Client
	capabilities []byte
	least        func() int
}

func (f tactful) Ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	if !interact.CanAnswer(f.capabilities, method) {
		return nil, interact.CannotAsk(method)
	}
	return f.Client.Ask(ctx, method, params)
}

func (f tactful) Notify(message []byte) error {
	if rawjson.Text(message, "method") == "notifications/message" && upstream.Severity(rawjson.Text(message, "params", "level")) < f.least() {
		return nil
	}
	return f.Client.Notify(message)
}

var empty = []byte("{}")
