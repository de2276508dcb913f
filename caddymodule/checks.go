package caddymodule

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ratelimit"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Confirm makes calls wait for a person.
type Confirm struct {
	// Level is the lowest level that needs approval.
	Level policy.Level `json:"level"`
	// Browser has every approval given at /approve, and none in the client.
	Browser bool `json:"browser,omitempty"`
}

func (c *Confirm) check() error {
	if _, ranked := c.Level.Ceiling(); !ranked {
		return errors.New("confirm takes read, stage, write or delete; no approval lets an activate call through")
	}
	return nil
}

// with returns the stricter of two, either of which may be nil: an endpoint's lines only add.
func (c *Confirm) with(inner *Confirm) *Confirm {
	if c == nil || inner == nil {
		return cmp.Or(c, inner)
	}
	return &Confirm{min(c.Level, inner.Level), c.Browser || inner.Browser}
}

func (s *Serving) parseConfirm(d *caddyfile.Dispenser) (err error) {
	level, rest := cutAt(d.RemainingArgs(), "browser")
	switch {
	case len(level) != 1 || len(rest) > 0:
		return usage(d, "confirm <level> [browser]")
	case s.Confirm != nil:
		return d.Err("a second confirm line in one block: keep the one with the lower level, which covers those above it")
	}
	s.Confirm = &Confirm{Browser: rest != nil}
	s.Confirm.Level, _ = policy.ParseLevel(level[0])
	return located(d, s.Confirm.check())
}

// RateLimit bounds the calls of each caller, at each endpoint. Replicas share
// the count of calls above read, and each counts its own reads.
type RateLimit struct {
	// Calls is how many are let through in any Window.
	Calls  int            `json:"calls"`
	Window caddy.Duration `json:"window"`
	// Level is the lowest level that counts. Default: read, and so every call.
	Level policy.Level `json:"level,omitempty"`
}

// maxRateCalls is the highest limit that a config may set.
const maxRateCalls = 1_000_000

func (r RateLimit) resolve() (ratelimit.Limit, error) {
	limit := ratelimit.Limit{Calls: r.Calls, Window: time.Duration(r.Window), Level: max(r.Level, policy.Read)}
	if limit.Calls < 1 || limit.Calls > maxRateCalls || limit.Window <= 0 || limit.Level == policy.Activate {
		return limit, errors.New("rate_limit takes from 1 to 1000000 calls, a window and a level up to delete, as in `rate_limit 30 1m write`")
	}
	return limit, nil
}

func (s *Serving) parseRateLimit(d *caddyfile.Dispenser) error {
	args := d.RemainingArgs()
	if len(args) < 2 || len(args) > 3 {
		return usage(d, "rate_limit <calls> <window> [<level>]")
	}
	calls, _ := strconv.Atoi(args[0])
	window, _ := caddy.ParseDuration(strings.ToLower(args[1]))
	limit := RateLimit{Calls: calls, Window: caddy.Duration(window)}
	if len(args) == 3 {
		if err := limit.Level.UnmarshalText([]byte(args[2])); err != nil {
			return d.WrapErr(err)
		}
	}
	s.RateLimits = append(s.RateLimits, limit)
	_, err := limit.resolve()
	return located(d, err)
}
