package caddymodule

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/bridge"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
)

// connections outlive a reload that does not change them, and with them their
// processes, sessions and waiting calls.
var connections = caddy.NewUsagePool()

// connection makes a guest module the Upstream that it has opened.
type connection struct {
	*sharedConnection
	credentials
	key [sha256.Size]byte
}

// credentials is embedded under a name that JSON leaves out.
type credentials struct {
	*credential.Source `json:"-"`
}

type sharedConnection struct {
	*bridge.Bridge `json:"-"`
	logger         atomic.Pointer[slog.Logger]
}

func (s *sharedConnection) Destruct() error {
	s.Close()
	return nil
}

// open takes over the running connection with these settings, or makes one.
// settings must hold all that matters of the config, secrets resolved.
func (c *connection) open(ctx caddy.Context, settings string, open func(logger func() *slog.Logger) *bridge.Bridge) error {
	c.key = sha256.Sum256(fmt.Appendf(nil, "%q %q %s", ctx.Value(endpointKey{}), ctx.Module().CaddyModule().ID, settings))
	pooled, _, err := connections.LoadOrNew(c.key, func() (caddy.Destructor, error) {
		s := new(sharedConnection)
		s.Bridge = open(s.logger.Load)
		return s, nil
	})
	c.sharedConnection, _ = pooled.(*sharedConnection)
	if err == nil {
		c.logger.Store(ctx.Slogger())
	}
	return err
}

// Cleanup closes the connection unless the next config has taken it over.
func (c *connection) Cleanup() error {
	if c.sharedConnection == nil {
		return nil
	}
	_, err := connections.Delete(c.key)
	return err
}

var (
	_ upstream.Upstream         = (*connection)(nil)
	_ upstream.CredentialSource = (*connection)(nil)
	_ upstream.ToolWatcher      = (*connection)(nil)
	_ caddy.CleanerUpper        = (*connection)(nil)
)
