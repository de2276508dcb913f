package mcpclient

import (
	"context"
	"errors"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// Send passes a modern request to a modern server.
func (p *Pool) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	switch err := upstream.CheckModern(req); {
	case err != nil:
		return err
	case !req.Message.IsRequest():
		return upstream.Answer(sink, interact.Accepted, nil) // over HTTP, closing the request is what cancels it
	}
	return p.useModern(ctx, req, func(l *link) error {
		return interact.Run(ctx, req, sink, func(ctx context.Context, client upstream.Client) ([]byte, error) {
			result, err := l.serve(ctx, req, req.Message.Params, client)
			if err == nil && req.Listens() {
				result = rawjson.SetIn(result, []string{"_meta"}, rawjson.M(wire.MetaSubscription, req.Message.ID))
			}
			return result, err
		})
	})
}

func (p *Pool) useModern(ctx context.Context, req *upstream.Request, work func(*link) error) error {
	if p.legacy.Load() {
		return errOlder
	}
	k := p.keyOf(req)
	k.modern = true
	err := p.use(ctx, k, req, discover, work)
	if errors.Is(err, ErrNotModern) {
		p.doubted.Store(true)
	}
	return err
}

// IsModern reports whether the server takes modern requests. A connection that
// is open is not asked again: its era cannot change, and it may be busy.
func (p *Pool) IsModern(ctx context.Context, req *upstream.Request) (bool, error) {
	err := p.useModern(ctx, req, func(*link) error { return nil })
	if errors.Is(err, ErrNotModern) {
		return false, nil
	}
	return err == nil, err
}

// everyCapability is what a shared server is told, since it meets every client.
var everyCapability = []byte(`{"elicitation":{},"sampling":{},"roots":{}}`)

// legacyKey returns the connection for a peer, and the profile with which to greet the server.
func (p *Pool) legacyKey(peer *upstream.Peer) (key, upstream.Profile) {
	k, profile := p.keyOf(peer.Request), peer.Profile
	switch {
	case p.kind.Shared:
		return k, upstream.Profile{Revision: wire.Legacy[0], Capabilities: everyCapability}
	case profile.Revision == "":
		profile.Revision = wire.Legacy[0]
	case interact.CanAnswer(profile.Capabilities, "elicitation/create"), interact.CanAnswer(profile.Capabilities, "sampling/createMessage"):
		// A server's question does not say which call it is for. With a
		// connection of its own, a session gets only its own.
		k.session = profile.Nonce
	}
	capabilities, _ := profile.Introduction()
	k.revision, k.capabilities = profile.Revision, string(capabilities)
	return k, profile
}

func (p *Pool) useLegacy(ctx context.Context, peer *upstream.Peer, work func(*link) error) error {
	k, profile := p.legacyKey(peer)
	return p.use(ctx, k, peer.Request, func(ctx context.Context, l *link) error {
		err := initialize(profile)(ctx, l)
		switch {
		case err == nil && (p.doubted.Load() || p.kind.Shared):
			// It was not by a fault that it failed the probe, or a probe would take a second process.
			p.legacy.Store(true)
		case errors.Is(err, ErrNotLegacy):
			p.legacy.Store(p.kind.LegacyOnly) // it may have been upgraded in place
		}
		return err
	}, work)
}

// Describe implements upstream.Backend.
func (p *Pool) Describe(ctx context.Context, peer *upstream.Peer) (described []byte, err error) {
	err = p.useLegacy(ctx, peer, func(l *link) error {
		described = l.described
		return nil
	})
	return described, err
}

// Call implements upstream.Backend.
func (p *Pool) Call(ctx context.Context, peer *upstream.Peer, client upstream.Client) (result []byte, err error) {
	err = p.useLegacy(ctx, peer, func(l *link) error {
		l.lowerLogLevel(peer.LogLevel)
		if peer.Method() == "logging/setLevel" {
			result = []byte("{}")
			return nil
		}
		result, err = l.serve(ctx, peer.Request, legacyParams(peer.Message), client)
		return err
	})
	return result, err
}

// legacyParams drops what would make a server of both eras take a request for a modern one.
func legacyParams(m *wire.Message) []byte {
	if m.Version == "" {
		return m.Params
	}
	meta := rawjson.Set(m.Meta, rawjson.M(wire.MetaVersion, nil), rawjson.M(wire.MetaCapabilities, nil),
		rawjson.M(wire.MetaClientInfo, nil), rawjson.M(wire.MetaLogLevel, nil))
	if len(meta) == len("{}") {
		meta = nil
	}
	return rawjson.Set(m.Params, rawjson.M("_meta", meta))
}

// lowerLogLevel has the server send all that any of its clients wants. Each
// then gets what it asked for.
func (l *link) lowerLogLevel(level string) {
	severity := int32(upstream.Severity(level)) //nolint:gosec // from -1 to 7
	if severity >= 0 && severity < l.logLevel.Load() && rawjson.Get(l.described, "capabilities", "logging") != nil {
		_ = l.aside("logging/setLevel", rawjson.M("level", rawjson.Quote(level))) // a call is worth more than its log
		l.logLevel.Store(severity)
	}
}

// Listen implements upstream.Backend.
func (p *Pool) Listen(ctx context.Context, peer *upstream.Peer, interest upstream.Interest, client upstream.Client, ready func()) error {
	return p.useLegacy(ctx, peer, func(l *link) error {
		x := &exchange{req: peer.Request, client: client, interest: &interest}
		if err := l.add(x); err != nil {
			return err
		}
		defer l.remove(x)
		for i, uri := range interest.URIs {
			if err := l.countSubscriber(uri, +1); err != nil {
				l.unsubscribe(interest.URIs[:i])
				return err
			}
		}
		defer l.unsubscribe(interest.URIs)
		l.lowerLogLevel(peer.LogLevel)
		ready()
		_, _, err := x.drain(ctx, client)
		return err
	})
}

// countSubscriber tells the server of a resource's first subscriber and its last.
func (l *link) countSubscriber(uri string, change int) (err error) {
	l.subscribe.Lock()
	defer l.subscribe.Unlock()
	switch n := l.uris[uri] + change; {
	case n == 0:
		delete(l.uris, uri)
		return l.aside("resources/unsubscribe", rawjson.M("uri", rawjson.Quote(uri)))
	case n == 1 && change > 0:
		err = l.aside("resources/subscribe", rawjson.M("uri", rawjson.Quote(uri)))
	}
	if err == nil {
		l.uris[uri] += change
	}
	return err
}

func (l *link) unsubscribe(uris []string) {
	for _, uri := range uris {
		_ = l.countSubscriber(uri, -1) // nobody gets updates that come all the same
	}
}

// End implements upstream.Backend.
func (p *Pool) End(peer *upstream.Peer) {
	if k, _ := p.legacyKey(peer); k.session != "" {
		go p.slots.Retire(k)
	}
}
