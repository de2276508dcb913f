package caddymodule

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/dustin/go-humanize"

	"github.com/caddy-reach/caddy-reach/internal/admin/status"
	"github.com/caddy-reach/caddy-reach/internal/openapi/refresh"
	"github.com/caddy-reach/caddy-reach/internal/openapi/serve"
)

// runningAPI outlives a reload that does not change it, with its sessions and its schedule.
type runningAPI struct {
	server *serve.Server
	keeper *refresh.Keeper
	// startedInHaste is true if the first download had one short attempt.
	startedInHaste bool
	logger         atomic.Pointer[slog.Logger]
}

func startAPI(ctx caddy.Context, serving serve.Config, refreshing refresh.Config) (_ *runningAPI, err error) {
	a := &runningAPI{server: serve.New(serving), startedInHaste: refreshing.MayStartEmpty}
	a.logger.Store(upstreamLogger(ctx))
	refreshing.Use = a.server.Use
	refreshing.Logger = a.logger.Load
	a.keeper, err = refresh.Start(ctx, refreshing)
	if err != nil {
		a.server.Close()
		return nil, err
	}
	return a, nil
}

func (a *runningAPI) Destruct() error {
	a.keeper.Close()
	a.server.Close()
	return nil
}

func (a *runningAPI) facts() []status.Fact {
	s := a.keeper.Status()
	var facts []status.Fact
	if !s.Empty() {
		facts = []status.Fact{
			{Name: "API", Value: s.Source.Title + " " + s.Source.Version},
			{Name: "Refreshed", Value: humanize.Time(s.LastSuccess)},
		}
	}
	if s.LastError != "" {
		failure := humanize.Time(s.LastFailure) + ": " + s.LastError
		facts = append(facts, status.Fact{Name: "Refresh failed", Value: failure, Bad: true})
	}
	return facts
}

// ensureCurrent keeps a command from passing on the last good copy of the document, on which a server may start.
func (a *runningAPI) ensureCurrent(ctx context.Context, since time.Time) error {
	s := a.keeper.Status()
	// A named server's start gives a document little time, so its failure is not the last word.
	if s.LastSuccess.Before(since) && (s.LastError == "" || a.startedInHaste) {
		a.keeper.Refresh(ctx)
	}
	if failure := a.keeper.Status().LastError; failure != "" {
		return errors.New(failure)
	}
	return nil
}
