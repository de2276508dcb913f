package mcpclient

import (
	"context"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// everyCapability is what a shared server is told, since it meets every client.
var everyCapability = []byte(`{"elicitation":{},"sampling":{},"roots":{}}`)

// legacyKey returns the connection for a peer, and the profile with which to greet the server.
func (p *Pool) legacyKey(peer *upstream.Peer) (key, upstream.Profile) {
	k := p.keyOf(peer.Request)
	profile := peer.Profile
	switch {
	case p.connector.Shared:
		return k, upstream.Profile{Revision: wire.Legacy[0], Capabilities: everyCapability}
	case profile.Revision == "":
		profile.Revision = wire.Legacy[0]
	case interact.CanAnswer(profile.Capabilities, "elicitation/create"),
		interact.CanAnswer(profile.Capabilities, "sampling/createMessage"):
		// A server's question does not say which call it is for. With a
		// connection of its own, a session gets only its own.
		k.session = profile.Nonce
	}
	capabilities, _ := profile.Introduction()
	k.revision = profile.Revision
	k.capabilities = string(capabilities)
	return k, profile
}

func (p *Pool) useLegacy(ctx context.Context, peer *upstream.Peer, work func(*conn) error) error {
	k, profile := p.legacyKey(peer)
	return p.use(ctx, k, peer.Request, profile, work)
}

// Describe implements upstream.Backend.
func (p *Pool) Describe(ctx context.Context, peer *upstream.Peer) (described []byte, err error) {
	err = p.useLegacy(ctx, peer, func(c *conn) error {
		described = c.initializeResult
		return nil
	})
	return described, err
}

// Call implements upstream.Backend.
func (p *Pool) Call(ctx context.Context, peer *upstream.Peer, client upstream.Client) (result []byte, err error) {
	err = p.useLegacy(ctx, peer, func(c *conn) error {
		c.lowerLogLevel(peer.LogLevel)
		if peer.Method() == "logging/setLevel" {
			result = []byte("{}")
			return nil
		}
		result, err = c.serve(ctx, peer.Request, legacyParams(peer.Message), client)
		return err
	})
	return result, err
}

// legacyParams drops what would make a server of both eras take a request for a modern one.
func legacyParams(m *wire.Message) []byte {
	if m.Version == "" {
		return m.Params
	}
	meta := rawjson.Set(m.Meta,
		rawjson.M(wire.MetaVersion, nil),
		rawjson.M(wire.MetaCapabilities, nil),
		rawjson.M(wire.MetaClientInfo, nil),
		rawjson.M(wire.MetaLogLevel, nil),
	)
	if len(meta) == len("{}") {
		meta = nil
	}
	return rawjson.Set(m.Params, rawjson.M("_meta", meta))
}

// lowerLogLevel has the server send all that any of its clients wants. Each
// then gets what it asked for.
func (c *conn) lowerLogLevel(level string) {
	severity := int32(upstream.Severity(level)) //nolint:gosec // from -1 to 7
	if severity < 0 || severity >= c.logLevel.Load() {
		return
	}
	if rawjson.Get(c.initializeResult, "capabilities", "logging") == nil {
		return
	}
	// If this fails, the call should still go ahead.
	_ = c.ownRequest("logging/setLevel", rawjson.M("level", rawjson.Quote(level)))
	c.logLevel.Store(severity)
}

// End implements upstream.Backend.
func (p *Pool) End(peer *upstream.Peer) {
	if k, _ := p.legacyKey(peer); k.session != "" {
		go p.slots.Retire(k)
	}
}
