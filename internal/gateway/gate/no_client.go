package gate

import (
	"context"
	"errors"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// ListWithoutClient is List where there is no client's request to go by, as for a command
// or a page. It speaks to the upstream as a modern client, and failing that as
// an older one.
func (g *Gate) ListWithoutClient(ctx context.Context, caller *policy.Caller) (*Listing, error) {
	l, err := g.ListAs(ctx, caller, wire.Modern, "{}")
	refusal, _ := errors.AsType[*wire.Error](err)
	if refusal == nil {
		return l, err
	}
	if refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusTooManyRequests {
		return nil, err // another era would fare no better
	}
	return g.ListAs(ctx, caller, wire.Legacy[0], "{}")
}

// ListAs is List for a client of that revision and those capabilities, with
// the handshake that it would make.
func (g *Gate) ListAs(ctx context.Context, caller *policy.Caller, version, capabilities string) (*Listing, error) {
	req := &upstream.Request{Caller: caller}
	if version == wire.Modern {
		req.Version = version
		req.Message = &wire.Message{Version: version, Capabilities: []byte(capabilities), ClientInfo: wire.Self}
		return g.List(ctx, req)
	}
	if err := g.identify(ctx, req); err != nil {
		return nil, err
	}
	attempts, err := retrypolicy.Do(ctx, policy.Read, func() error {
		hello, err := req.Derive(wire.Initialize, wire.InitializeParams(version, []byte(capabilities), wire.Self))
		if err != nil {
			return err
		}
		return upstream.RoundTrip(ctx, g.Upstream, hello, nil, func(head upstream.Head, response []byte) error {
			req.Session = head.Session
			req.Version = rawjson.Text(response, "result", "protocolVersion")
			return nil
		})
	})
	if err != nil {
		return nil, g.publicError(req, err, attempts)
	}
	// If either of these is lost, the list says so or the session expires.
	initialized := &wire.Message{Method: wire.Initialized, Raw: wire.Request(nil, wire.Initialized, nil)}
	_ = g.Upstream.Send(ctx, req.WithMessage(initialized), upstream.Discard())
	if req.Session != "" {
		end := *req
		end.Op = upstream.EndSession
		defer func() { _ = g.Upstream.Send(ctx, &end, upstream.Discard()) }()
	}
	return g.List(ctx, req)
}
