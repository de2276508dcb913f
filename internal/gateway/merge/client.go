package merge

import (
	"bytes"
	"context"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/platform/keyedpool"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// client is one request of a client, with what the merger keeps for it.
type client struct {
	*Merger
	*upstream.Peer
	// wanted are the servers that its URL selects.
	wanted []*server
	// address is empty unless the message is a request.
	address address
	// session is nil for a modern client.
	session *session
	lease   *keyedpool.Lease[sessionKey, *session]
}

// clientOf returns who makes a request. The caller must release it.
func (m *Merger) clientOf(req *upstream.Request) (*client, error) {
	if req.Stateless() {
		profile := upstream.Profile{Capabilities: req.Message.Capabilities, Info: req.Message.ClientInfo}
		return m.clientFor(&upstream.Peer{Request: req, Profile: profile})
	}
	p, err := m.protocol.LegacyPeer(req)
	if err != nil {
		return nil, err
	}
	return m.clientFor(p)
}

func (m *Merger) clientFor(p *upstream.Peer) (*client, error) {
	wanted, err := m.selected(p.Request)
	if err != nil {
		return nil, err
	}
	c := &client{Merger: m, Peer: p, wanted: wanted}
	isRequest := c.Message != nil && c.Message.IsRequest()
	if isRequest {
		c.address = addressOf(c.Message)
	}
	if p.Stateless() {
		return c, nil
	}
	c.lease, err = m.sessions.Acquire(sessionKey{p.Caller.ID, p.Nonce}, p.Caller.ID)
	if err != nil {
		return nil, noRoom(err)
	}
	c.session = c.lease.Value
	if isRequest {
		c.session.requests.reuse(c.address)
	}
	return c, nil
}

func (c *client) release() {
	if c.lease != nil {
		c.lease.Release()
	}
}

func noRoom(cause error) error {
	return wire.Errorf(http.StatusServiceUnavailable, wire.CodeInternal,
		"The gate cannot take the request: %v. Nothing was sent to the server. Try again.", cause)
}

// withView calls use with what is known for the client's caller.
func (c *client) withView(use func(*view) error) error {
	lease, err := c.views.Acquire(c.Caller.ID, c.Caller.ID)
	if err != nil {
		return noRoom(err)
	}
	defer lease.Release()
	return use(lease.Value)
}

// detached returns a copy for work that runs beside the request, or outlasts it.
func (c *client) detached() *client {
	req := *c.Request
	peer := *c.Peer
	peer.Request = &req
	return &client{Merger: c.Merger, Peer: &peer, wanted: c.wanted, session: c.session}
}

// request returns a request of the merger's own, in the client's name and era.
// It is tried once, since the merger has a last list to fall back on.
func (c *client) request(method string, params ...rawjson.Member) (*upstream.Request, error) {
	req, err := c.DeriveWithMeta(method, params...)
	if err != nil {
		return nil, err
	}
	req.SingleAttempt = true
	req.Decision = policy.Decision{}
	return req, nil
}

// ask sends a request of the merger's own, and returns its result.
func (c *client) ask(ctx context.Context, s *server, method string, params ...rawjson.Member) ([]byte, error) {
	req, err := c.request(method, params...)
	if err != nil {
		return nil, err
	}
	var result []byte
	err = upstream.RoundTrip(ctx, inSession{c, s}, req, nil, func(_ upstream.Head, response []byte) error {
		result = bytes.Clone(rawjson.Get(response, "result"))
		return nil
	})
	return result, err
}
