package mcpserver

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

const (
	maxSubscriptions = 1000
	// resubscribeWait spaces the attempts to renew a subscription whose server went away.
	resubscribeWait = 2 * time.Second
)

var errTooManySubscriptions = wire.Errorf(http.StatusOK, wire.CodeRefused,
	"The limit of %d subscribed resources is reached.", maxSubscriptions)

type sessionKey struct{ caller, nonce string }

// session is the part of an older client's session that changes. Losing it
// loses only the log level and the subscriptions.
type session struct {
	ctx  context.Context //nolint:containedctx // the session's lifetime
	stop context.CancelFunc

	mu            sync.Mutex
	level         string
	running       map[*running]struct{}
	subscriptions map[string]context.CancelFunc
	stream        *stream
}

// subscribe returns once the backend has taken the subscription, or refused it.
func (s *session) subscribe(ctx context.Context, backend upstream.Backend, p *upstream.Peer, uri string) error {
	s.mu.Lock()
	switch {
	case s.subscriptions[uri] != nil:
		s.mu.Unlock()
		return nil
	case len(s.subscriptions) >= maxSubscriptions:
		s.mu.Unlock()
		return errTooManySubscriptions
	}
	subscribed, stop := s.within(context.WithoutCancel(ctx))
	s.subscriptions[uri] = stop
	s.mu.Unlock()

	taken := make(chan error, 1)
	report := func(err error) {
		select {
		case taken <- err:
		default:
		}
	}
	go func() {
		for subscribed.Err() == nil {
			report(backend.Listen(subscribed, p, upstream.Interest{URIs: []string{uri}}, s, func() { report(nil) }))
			select {
			case <-subscribed.Done():
			case <-time.After(resubscribeWait):
			}
		}
	}()
	var err error
	select {
	case err = <-taken:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		s.unsubscribe(uri)
	}
	return err
}

func (s *session) unsubscribe(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stop := s.subscriptions[uri]; stop != nil {
		stop()
		delete(s.subscriptions, uri)
	}
}

// Notify makes the session the Client of its subscriptions, which outlast any one stream.
func (s *session) Notify(message []byte) error {
	s.mu.Lock()
	current := s.stream
	s.mu.Unlock()
	if current != nil {
		_ = current.client.Notify(message) // with no stream open, the client misses it
	}
	return nil
}

func (*session) Ask(_ context.Context, method string, _ []byte) ([]byte, error) {
	return nil, interact.CannotAsk(method)
}
