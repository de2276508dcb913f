package caddymodule

import (
	"context"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ratelimit"
	"github.com/caddy-reach/caddy-reach/internal/platform/store"
)

// rateMemories holds each endpoint's counts by its URL, so that they outlast a reload.
var rateMemories = caddy.NewUsagePool()

// limiter returns the rate limiter of the endpoint at url.
func (h *Handler) limiter(ctx startContext, ep *endpoint, url string) *ratelimit.Limiter {
	pooled, _ := rateMemories.LoadOrStore(url, new(ratelimit.Memory))
	context.AfterFunc(ctx, func() { _, _ = rateMemories.Delete(url) }) // it has no destructor to fail
	memory, _ := pooled.(*ratelimit.Memory)
	return &ratelimit.Limiter{
		Limits:   ep.limits,
		Endpoint: url,
		Memory:   memory,
		Store:    store.Of(h.access.store),
		Logger:   ctx.Slogger().With("endpoint", url),
	}
}
