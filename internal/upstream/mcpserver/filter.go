package mcpserver

import (
	"context"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// filteredClient keeps from a client the log messages and questions that it has not asked for.
type filteredClient struct {
	upstream.Client
	capabilities []byte
	// minSeverity is a function because a client can change its level while its stream is open.
	minSeverity func() int
}

func (f filteredClient) Ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	if !interact.CanAnswer(f.capabilities, method) {
		return nil, interact.CannotAsk(method)
	}
	return f.Client.Ask(ctx, method, params)
}

func (f filteredClient) Notify(message []byte) error {
	isLog := rawjson.Text(message, "method") == "notifications/message"
	if isLog && upstream.Severity(rawjson.Text(message, "params", "level")) < f.minSeverity() {
		return nil
	}
	return f.Client.Notify(message)
}

// minSeverity returns the lowest severity of the log messages that a client gets.
// A modern client gets none unless it asks.
func minSeverity(level string, modern bool) int {
	if level == "" && modern {
		return upstream.SeverityOff
	}
	return upstream.Severity(level)
}
