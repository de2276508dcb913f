package bridge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/facade"
	"github.com/caddy-reach/caddy-reach/internal/upstream/link"
	"github.com/caddy-reach/caddy-reach/internal/wire"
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
	select {
	case b.probing <- struct{}{}:
		defer func() { <-b.probing }()
	case <-ctx.Done():
		return era{}, ctx.Err()
	}
	old := b.era.Load()
	if old != nil && time.Now().Before(old.until) {
		return *old, nil
	}
	ctx, cancel := context.WithTimeout(ctx, retrypolicy.Budget)
	defer cancel()
	modern, err := b.isModern(ctx, &facade.Peer{Request: req})
	if err != nil {
		return era{}, link.NotSent(err)
	}
	e := era{modern: modern, only: modern && old != nil && old.only, until: time.Now().Add(eraLasts)}
	b.era.Store(&e)
	b.wasModern = modern
	return e, nil
}

func (b *Bridge) isModern(ctx context.Context, p *facade.Peer) (bool, error) {
	// A server of both eras may have tools that work in only one. Its one process
	// gets the era of its first client, so that like clients need no bridge.
	if b.oneEra && !p.Stateless() && !b.wasModern {
		if _, err := b.links.Describe(ctx, p); !errors.Is(err, link.ErrNotLegacy) {
			return false, err
		}
	}
	return link.IsModern(modernServer{b.modern}.ask(ctx, p, wire.Discover))
}

// castsDoubt reports whether a server's era must be asked for again: it was
// misread, or the server is gone and what comes back may be another version.
func castsDoubt(err error) bool {
	if f, ok := errors.AsType[*retrypolicy.Failure](err); ok {
		return f.Status == 0 || f.Status == http.StatusBadGateway || f.Status == http.StatusServiceUnavailable
	}
	return errors.Is(err, link.ErrNotLegacy)
}
