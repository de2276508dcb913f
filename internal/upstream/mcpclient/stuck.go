package mcpclient

import (
	"context"
	"fmt"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// serve sends a caller's request. Only the gate's own list has a time limit, so
// that is where a server shows that it has hung.
func (l *link) serve(ctx context.Context, req *upstream.Request, params []byte, client upstream.Client) ([]byte, error) {
	deadline, limited := ctx.Deadline()
	if !limited || !req.DetectsHang || req.Method() != wire.ToolsList {
		return l.call(ctx, req, req.Method(), params, client)
	}
	// A little early, since the gate's own report cannot name the command.
	limit := min(startTimeout, time.Until(deadline)-time.Second)
	listing, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := l.call(listing, req, wire.ToolsList, params, client)
	if err == nil || listing.Err() == nil || ctx.Err() != nil {
		return result, err
	}
	err = l.fault(fmt.Sprintf("did not list its tools within %v", max(limit, 0).Round(time.Second)))
	if limit == startTimeout && !l.busy() {
		go l.close() // the next request gets a new one
	}
	return nil, err
}

// busy reports whether a caller is waiting for a call, which may be all that holds up a simple server.
func (l *link) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, x := range l.exchanges {
		if x.client != nil && !x.abandoned && x.interest == nil && x.req.Method() != wire.Listen && x.req.Method() != wire.ToolsList {
			return true
		}
	}
	return false
}
