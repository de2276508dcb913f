package lock

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/gate"
	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// client is a kind of client, as a server can tell them apart.
type client struct{ version, capabilities string }

const capable = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{},` +
	`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},` +
	`"extensions":{"io.modelcontextprotocol/tasks":{},"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// Some servers offer more tools to a client that can do more, and some leave
// newer fields out for an older one.
var clients = []client{
	{wire.Modern, "{}"}, {wire.Modern, capable},
	{"2025-11-25", "{}"}, {"2025-11-25", capable},
	{"2025-06-18", capable}, {"2025-03-26", capable},
}

// Survey returns every tool that the upstream shows the caller, through any kind of client.
func Survey(ctx context.Context, cfg gate.Config, caller *policy.Caller) (all []*toolsfilter.Tool, err error) {
	var refused error
	listed := false
	for _, c := range clients {
		// A new gate remembers no other client's list.
		listing, err := c.list(ctx, gate.New(cfg), caller)
		switch refusal, _ := errors.AsType[*wire.Error](err); {
		case err == nil:
			all, listed = append(all, listing.Tools()...), true
		case refusal != nil && refusal.Status < http.StatusInternalServerError && refusal.Code != wire.CodeInternal:
			refused = err // it does not speak this revision
		default:
			return nil, fmt.Errorf("as a client of %s: %w", c.version, err) // half a lock would withhold good tools
		}
	}
	if !listed {
		return nil, refused
	}
	return all, nil
}

func (c client) list(ctx context.Context, g *gate.Gate, caller *policy.Caller) (*gate.Listing, error) {
	req := &upstream.Request{Caller: caller}
	if c.version == wire.Modern {
		req.Version, req.Message = c.version, &wire.Message{Version: c.version, Capabilities: []byte(c.capabilities), ClientInfo: wire.Self}
		return g.List(ctx, req)
	}
	hello, err := req.Derive(wire.Initialize, wire.InitializeParams(c.version, []byte(c.capabilities), wire.Self))
	if err != nil {
		return nil, err
	}
	if err := upstream.Ask(ctx, g, hello, nil, func(head upstream.Head, response []byte) error {
		req.Version, req.Session = rawjson.Text(response, "result", "protocolVersion"), head.Session
		return nil
	}); err != nil {
		return nil, err
	}
	if req.Session != "" {
		bye := &upstream.Request{Op: upstream.EndSession, Own: true, Caller: caller, Version: req.Version, Session: req.Session}
		defer func() { _ = g.Upstream.Send(ctx, bye, upstream.Discard()) }() // else the session expires
	}
	ready := &wire.Message{Method: wire.Initialized, Raw: wire.Request(nil, wire.Initialized, nil)}
	if err := g.Send(ctx, req.Carrying(ready), upstream.Discard()); err != nil {
		return nil, err
	}
	return g.List(ctx, req)
}
