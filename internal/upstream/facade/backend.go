// Package facade makes a backend into an MCP server for clients of either era.
// It speaks the parts of the protocol that differ between them: handshake or
// discovery, sessions, subscriptions, cancellation and log levels.
package facade

import (
	"context"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/converse"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
)

// Backend is what a server does, apart from the era in which it is asked.
type Backend interface {
	// Describe returns the result that initialize would have: capabilities,
	// serverInfo and so on. protocolVersion may be left out.
	Describe(ctx context.Context, p *Peer) ([]byte, error)
	// Call returns the result of the peer's request.
	Call(ctx context.Context, p *Peer, client converse.Client) ([]byte, error)
	// Listen calls ready, and then notifies the client of what interests it,
	// until the context ends or the server goes away.
	Listen(ctx context.Context, p *Peer, interest Interest, client converse.Client, ready func()) error
	// End says that the peer's session is over.
	End(p *Peer)
}

// Peer is a request, with what its client has said of itself.
type Peer struct {
	*upstream.Request
	Profile
	// LogLevel is the least severe log message that the client has asked for, or "".
	LogLevel string
}

// Interest is the notifications that a listener wants.
type Interest struct {
	Tools, Prompts, Resources bool // changes to these lists
	// URIs are resources whose updates it wants.
	URIs []string
	// Rest is all else that belongs to no request, such as log messages.
	Rest bool
}

// Wants reports whether a notification is of interest. uri is that of its params.
func (i Interest) Wants(method, uri string) bool {
	switch method {
	case wire.ToolsChanged:
		return i.Tools
	case "notifications/prompts/list_changed":
		return i.Prompts
	case "notifications/resources/list_changed":
		return i.Resources
	case "notifications/resources/updated":
		// A server may name a part of the resource that was subscribed to.
		return slices.ContainsFunc(i.URIs, func(u string) bool { return uri == u || strings.HasPrefix(uri, strings.TrimSuffix(u, "/")+"/") })
	}
	return i.Rest
}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Severity orders log levels. It is -1 for what is not one.
func Severity(level string) int { return slices.Index(logLevels, level) }
