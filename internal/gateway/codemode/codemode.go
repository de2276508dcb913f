// Package codemode serves a gate's tools as two, search and execute, which run
// scripts. A script has no way of its own to the upstream: each of its calls
// goes through the gate as a tools/call from the same caller.
package codemode

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ratelimit"
	"github.com/caddy-reach/caddy-reach/internal/openapi/serve"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/sandbox"
	"github.com/caddy-reach/caddy-reach/internal/sandbox/frame"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

const searchTool, executeTool = "search", "execute"

// Tools is what scripts call: a gate, or anything that stands above several.
type Tools interface {
	// Upstream takes every message that is not code mode's own.
	upstream.Upstream
	// ListTools returns the tools as they are for the request's caller.
	ListTools(ctx context.Context, req *upstream.Request) (gate.ToolList, error)
	// SendFromScript is Send for a script's call. It also says what became of it.
	SendFromScript(ctx context.Context, req *upstream.Request, sink upstream.Sink) (*gate.Record, error)
}

// Config describes the code mode of one endpoint.
type Config struct {
	Tools Tools
	// API is the HTTP API behind Tools, if that is what they are.
	API  *serve.Server
	Pool *sandbox.Pool
	// Endpoint is its URL.
	Endpoint string
	// MaxBody bounds a script's call as it does a client's, in bytes.
	MaxBody int64
	// CacheHints and StepUp are as in [gate.Config].
	CacheHints map[string]time.Duration
	StepUp     bool
	// Limiter counts each script as a read. Optional.
	Limiter *ratelimit.Limiter
	// HighestCeiling returns the most that the config lets a caller reach, for a script's audit line.
	HighestCeiling func(*policy.Caller) policy.Ceiling
	// Observe is told of each list and script once it has ended. Optional.
	Observe func(*gate.Record)
	Logger  *slog.Logger
}

// Server is the Upstream that stands in front of the gate.
type Server struct {
	Config
	dialect dialect
	pending interact.PendingInput
	closed  atomic.Bool
	parked  sync.Map // *script by parkKey, between a modern client's rounds
	running sync.Map // *script by requestKey, for an older client to cancel
}

// dialect is how scripts see one kind of upstream.
type dialect interface {
	api() frame.API
	// describe returns the descriptions of the two tools.
	describe(visible []*toolsfilter.Tool) (search, execute string)
	document(visible []*toolsfilter.Tool) (*sandbox.Document, error)
	// resolve returns the tool call that a script's call stands for.
	resolve(name string, arguments []byte, list func() (gate.ToolList, error)) (toolCall, error)
	// unwrap returns what a script gets of a tool's result.
	unwrap(result []byte) ([]byte, error)
}

type toolCall struct {
	tool      string
	arguments []byte
	// label names it in the script's own terms.
	label string
}

// New returns a server. It starts nothing.
func New(cfg Config) *Server {
	s := &Server{Config: cfg, dialect: new(mcpDialect), pending: interact.PendingInput{Name: "script"}}
	if cfg.API != nil {
		s.dialect = &apiDialect{server: cfg.API}
	}
	return s
}

// Close stops the scripts that wait for an answer, which would come to another config.
func (s *Server) Close() {
	s.closed.Store(true)
	s.pending.Close()
}

// Send implements upstream.Upstream.
func (s *Server) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	req.Began = time.Now()
	switch req.Method() {
	case wire.ToolsList:
		return s.list(ctx, req, sink)
	case wire.ToolsCall:
		return s.call(ctx, req, sink)
	case wire.Cancelled:
		if s.cancel(req) {
			return upstream.Answer(sink, interact.Accepted, nil)
		}
	case "":
		if s.pending.Deliver(req) {
			return upstream.Answer(sink, interact.Accepted, nil)
		}
	}
	return s.Tools.Send(ctx, req, sink)
}

func (s *Server) call(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	if s.pending.Resumes(req) {
		return s.resume(ctx, req, sink)
	}
	name := req.Message.Name
	code, ok := rawjson.String(rawjson.Get(req.Message.Arguments, "code"))
	switch {
	case name != searchTool && name != executeTool:
		s.observe(&gate.Record{Request: req, Reason: gate.UnknownTool, Outcome: gate.Refused})
		return wire.Errorf(http.StatusOK, wire.CodeInvalidParams,
			"Unknown tool: %.200q. This endpoint has search and execute; its own tools are at %s?codemode=false. "+
				"Nothing was sent to the server.", name, s.Endpoint)
	case !ok:
		return s.malformed(req, name+" takes one argument, code: a string of JavaScript, such as `async () => 1 + 1`.")
	case req.Message.RequestState != nil && string(req.Message.RequestState) != "null":
		// To start over might repeat what an earlier round did.
		return s.malformed(req, "The requestState is not one that code mode handed out, so the script was not run.")
	}
	// The script counts as a read, and each call that it makes counts at its own level.
	rec := &gate.Record{Request: req, Outcome: gate.Refused}
	if err := gate.CountRead(ctx, s.Limiter, rec); err != nil {
		s.observe(rec)
		return err
	}
	return newScript(s, req, code).serve(ctx, req, sink)
}

func (s *Server) malformed(req *upstream.Request, text string) error {
	s.observe(&gate.Record{Request: req, Reason: gate.Malformed, Outcome: gate.Refused})
	return req.Refusal(text)
}

func (s *Server) observe(rec *gate.Record) {
	if s.Observe != nil {
		rec.Duration = time.Since(rec.Request.Began)
		s.Observe(rec)
	}
}

type requestKey struct{ caller, session, id string }

// cancel stops the script that an older client's notification names, if there is one.
func (s *Server) cancel(req *upstream.Request) bool {
	id := rawjson.Get(req.Message.Params, "requestId")
	found, _ := s.running.Load(requestKey{req.Caller.ID, req.Session, string(id)})
	sc, ok := found.(*script)
	if ok {
		sc.stop(errCancelled)
	}
	return ok
}
