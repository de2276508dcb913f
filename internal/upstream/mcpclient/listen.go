package mcpclient

import (
	"context"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// Listen implements upstream.Backend.
func (p *Pool) Listen(
	ctx context.Context, peer *upstream.Peer, interest upstream.Interest, client upstream.Client, ready func(),
) error {
	return p.useLegacy(ctx, peer, func(c *conn) error {
		listener := &inflight{req: peer.Request, client: client, interest: &interest}
		if err := c.add(listener); err != nil {
			return err
		}
		defer c.remove(listener)

		for i, uri := range interest.URIs {
			if err := c.subscribe(uri); err != nil {
				c.unsubscribeAll(interest.URIs[:i])
				return err
			}
		}
		defer c.unsubscribeAll(interest.URIs)

		c.lowerLogLevel(peer.LogLevel)
		ready()
		_, _, err := listener.drain(ctx, client)
		return err
	})
}

// subscribe counts a subscriber to a resource, and tells the server of the first.
func (c *conn) subscribe(uri string) error {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	if c.subscribers[uri] == 0 {
		if err := c.ownRequest("resources/subscribe", rawjson.M("uri", rawjson.Quote(uri))); err != nil {
			return err
		}
	}
	c.subscribers[uri]++
	return nil
}

// unsubscribe undoes subscribe, and tells the server when the last subscriber has left.
func (c *conn) unsubscribe(uri string) {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	c.subscribers[uri]--
	if c.subscribers[uri] > 0 {
		return
	}
	delete(c.subscribers, uri)
	// If this fails, the updates that still come go to nobody.
	_ = c.ownRequest("resources/unsubscribe", rawjson.M("uri", rawjson.Quote(uri)))
}

func (c *conn) unsubscribeAll(uris []string) {
	for _, uri := range uris {
		c.unsubscribe(uri)
	}
}
