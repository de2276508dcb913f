package merge

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// An older client is not told when a server loses its session, so the merger subscribes again in its place.

const (
	// maxSubscribed bounds the bytes of the URIs that a session subscribes to at one server.
	maxSubscribed = 128 << 10
	// parallelSubscriptions is how many are renewed at a time.
	parallelSubscriptions = 8
)

// trackSubscription keeps the stored subscriptions in step with the client's request.
// What it returns, unless nil, is to be called when the server has agreed.
func (c *client) trackSubscription(ctx context.Context, s *server) (succeeded func(), err error) {
	method := c.Method()
	if method != "resources/subscribe" && method != "resources/unsubscribe" {
		return nil, nil
	}
	uri := rawjson.Text(c.Message.Params, "uri")
	if method == "resources/unsubscribe" {
		c.changeRecord(ctx, s, func(r *sessionRecord) bool { return r.unsubscribe(uri) })
		return nil, nil
	}
	stored := c.record(ctx, s)
	if !stored.hasRoomFor(uri) {
		return nil, c.Refusal(fmt.Sprintf("Refused. This session's subscriptions at the server %s are at "+
			"the limit of %d KiB of URIs. Unsubscribe from some first. Nothing was sent to the server.",
			s.Name, maxSubscribed>>10))
	}
	own := c.detached()
	return func() {
		own.changeRecord(ctx, s, func(r *sessionRecord) bool { return r.subscribe(uri) })
	}, nil
}

func (r *sessionRecord) hasRoomFor(uri string) bool {
	size := len(uri)
	for _, other := range r.Subscriptions {
		if other != uri {
			size += len(other)
		}
	}
	return size <= maxSubscribed
}

func (r *sessionRecord) subscribe(uri string) (changed bool) {
	if slices.Contains(r.Subscriptions, uri) || !r.hasRoomFor(uri) {
		return false
	}
	r.Subscriptions = append(r.Subscriptions, uri)
	return true
}

func (r *sessionRecord) unsubscribe(uri string) (changed bool) {
	at := slices.Index(r.Subscriptions, uri)
	if at < 0 {
		return false
	}
	r.Subscriptions = slices.Delete(r.Subscriptions, at, at+1)
	return true
}

// resubscribe renews subscriptions in a new session. Each passes the server's gate as the first did.
func (c *client) resubscribe(ctx context.Context, s *server, on serverSession, uris []string) {
	var group errgroup.Group
	group.SetLimit(parallelSubscriptions)
	for _, uri := range uris {
		group.Go(func() error {
			req, err := c.request("resources/subscribe", rawjson.M("uri", rawjson.Quote(uri)))
			if err != nil {
				return err
			}
			req.SingleAttempt = false // nobody would try again
			return upstream.RoundTrip(ctx, s.Gate, on.carry(req), nil, func(upstream.Head, []byte) error { return nil })
		})
	}
	if err := group.Wait(); err != nil {
		c.cfg.Logger.Warn("a subscription was not renewed", "server", s.Name, "who", c.Caller.ID, "error", err.Error())
	}
}
