package credential

import (
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
)

// The placeholders with which operators tell the upstream who calls.
const (
	UserID    = "http.auth.user.id"
	UserEmail = "http.auth.user.email"
	UserTeams = "http.auth.user.teams"
)

// Placeholder returns the value of one of the gate's own placeholders. Each is
// empty where it does not apply, so that none is ever sent as its own name.
func Placeholder(req *upstream.Request, name string) (value string, known bool) {
	decided := req.Decision.Class != nil
	switch name {
	case UserID:
		value = req.Caller.ID
		if req.Caller.Kind == policy.External && req.Caller.Subject != "" {
			value = req.Caller.Subject
		}
	case UserEmail:
		value = req.Caller.Email
	case UserTeams:
		value = strings.Join(req.Caller.Teams, ",")
	case "mcp.tool":
		if req.Method() == wire.ToolsCall {
			value = req.Message.Name
		}
	case "mcp.level":
		if decided {
			value = req.Decision.Level.String()
		}
	case "mcp.ceiling":
		if decided {
			value = req.Decision.Ceiling.String()
		}
	default:
		return "", false
	}
	return value, true
}

// isOfMessage reports whether a placeholder tells of a message, and not of the request that brought it.
func isOfMessage(name string) bool { return strings.HasPrefix(name, "mcp.") }

// isOwn reports whether the gate itself defines a placeholder.
func isOwn(name string) bool {
	return isOfMessage(name) || name == UserID || name == UserEmail || name == UserTeams
}

func isBuiltin(name string) bool { return placeholder.In("{" + name + "}") }
