package bridge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/mcpclient"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// eraLasts is how long a server's era is taken on trust: one may be upgraded in place.
const eraLasts = time.Minute

type era struct {
	modern bool
	// only is true once the server has refused initialize.
	only  bool
	until time.Time
}

// probe returns the server's era, and asks for it if that is not known.
func (b *Bridge) probe(ctx context.Context, req *upstream.Request) (era, error) {
	// While one request asks again, the others go by the last answer.
	if e := b.era.Load(); e != nil && (time.Now().Before(e.until) || len(b.probing) > 0) {
		return *e, nil
	}
	// Where each caller has a connection of its own, none waits for another's to open.
	if !b.linked || b.oneEra {
		select {
		case b.probing <- struct{}{}:
			defer func() { <-b.probing }()
		case <-ctx.Done():
			return era{}, ctx.Err()
		}
	}
	old := b.era.Load()
	if old != nil && time.Now().Before(old.until) {
		return *old, nil
	}
	ctx, cancel := context.WithTimeout(ctx, retrypolicy.Budget)
	defer cancel()
	modern, err := b.isModern(ctx, &upstream.Peer{Request: req})
	if err != nil {
		return era{}, mcpclient.NotSent(err)
	}
	e := era{modern: modern, only: modern && old != nil && old.only, until: time.Now().Add(eraLasts)}
	b.era.Store(&e)
	b.wasModern.Store(modern)
	return e, nil
}

func (b *Bridge) isModern(ctx context.Context, p *upstream.Peer) (bool, error) {
	if !b.linked {
		return mcpclient.IsModern(modernServer{b.modern}.ask(ctx, p, wire.Discover))
	}
	// A server of both eras may have tools that work in only one. Its one process
	// gets the era of its first client, so that like clients need no bridge.
	if b.oneEra && !p.Stateless() && !b.wasModern.Load() {
		if _, err := b.links.Describe(ctx, p); !errors.Is(err, mcpclient.ErrNotLegacy) {
			return false, err
		}
	}
	modern, err := b.links.IsModern(ctx, p.Request)
	if err == nil && !modern && b.wasModern.Load() {
		// Every caller goes by the answer, so one process that crashed must not decide it.
		_, err = b.links.Describe(ctx, p)
	}
	return modern, err
}

// wrongEra reports whether a request got no further than a handshake of the other era.
func wrongEra(err error) bool {
	return errors.Is(err, mcpclient.ErrNotLegacy) || errors.Is(err, mcpclient.ErrNotModern)
}

// castsDoubt reports whether a server's era must be asked for again: it was
// misread, or the server is gone and what comes back may be another version.
func castsDoubt(err error) bool {
	if f, ok := errors.AsType[*retrypolicy.Failure](err); ok {
		return f.Status == 0 || f.Status == http.StatusBadGateway || f.Status == http.StatusServiceUnavailable
	}
	return wrongEra(err)
}
