package lock

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// client is a kind of client, as a server can tell them apart.
type client struct{ version, capabilities string }

const capable = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{},` +
	`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},` +
	`"extensions":{"io.modelcontextprotocol/tasks":{},` +
	`"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// Some servers offer more tools to a client that can do more, and some leave
// newer fields out for an older one.
var clients = []client{
	{wire.Modern, "{}"}, {wire.Modern, capable},
	{"2025-11-25", "{}"}, {"2025-11-25", capable},
	{"2025-06-18", capable}, {"2025-03-26", capable},
}

// ListForAllClients returns every tool that the upstream shows the caller, through any kind of client.
func ListForAllClients(ctx context.Context, cfg gate.Config, caller *policy.Caller) ([]*toolsfilter.Tool, error) {
	var all []*toolsfilter.Tool
	var refused error
	listed := false
	for _, c := range clients {
		// A new gate remembers no other client's list.
		listing, err := gate.New(cfg).ListAs(ctx, caller, c.version, c.capabilities)
		refusal, _ := errors.AsType[*wire.Error](err)
		switch {
		case err == nil:
			all = append(all, listing.Tools()...)
			listed = true
		case refusal != nil && refusal.Status < http.StatusInternalServerError && refusal.Code != wire.CodeInternal:
			refused = err // it does not speak this revision
		default:
			return nil, fmt.Errorf("as a client of %s: %w", c.version, err) // half a lock would withhold good tools
		}
	}
	if !listed {
		return nil, refused
	}
	return all, nil
}
