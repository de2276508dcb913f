package mcpclient

import (
	"context"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// Send passes a modern request to a modern server.
func (p *Pool) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	if err := upstream.CheckModern(req); err != nil {
		return err
	}
	if !req.Message.IsRequest() {
		return upstream.Answer(sink, interact.Accepted, nil) // over HTTP, closing the request is what cancels it
	}
	return p.useModern(ctx, req, func(c *conn) error {
		return interact.Run(ctx, req, sink, func(ctx context.Context, client upstream.Client) ([]byte, error) {
			result, err := c.serve(ctx, req, req.Message.Params, client)
			if err == nil && req.Listens() {
				result = rawjson.SetIn(result, []string{"_meta"}, rawjson.M(wire.MetaSubscription, req.Message.ID))
			}
			return result, err
		})
	})
}

// ConnectModern opens the modern connection that a request would use. One that
// is open is sent nothing: its era cannot change, and it may be busy.
func (p *Pool) ConnectModern(ctx context.Context, req *upstream.Request) error {
	return p.useModern(ctx, req, func(*conn) error { return nil })
}

func (p *Pool) useModern(ctx context.Context, req *upstream.Request, work func(*conn) error) error {
	k := p.keyOf(req)
	k.modern = true
	return p.use(ctx, k, req, upstream.Profile{}, work)
}
