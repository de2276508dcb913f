package caddymodule

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
)

const (
	acceptPollInterval = 2 * time.Millisecond
	startRetryInterval = time.Second
)

// starting holds each *startup that is yet to succeed, until its config is unloaded.
var starting sync.Map

// AwaitRunningConfig waits until each gate of the running config has tried to
// start. If one has still not started, the error says why.
func AwaitRunningConfig() (err error) {
	for key := range starting.Range {
		s, _ := key.(*startup)
		if !s.configIsRunning() {
			continue
		}
		<-s.tried
		if s.firstError != nil && !s.started.Load() {
			err = fmt.Errorf("the gate cannot start: %w", s.firstError)
		}
	}
	return err
}

// startup runs the part of a handler's setup that writes to the store, once its
// config has become the running one. Provision is too early: `caddy validate`
// calls it too, and a load may still fail in any other module.
type startup struct {
	ctx    caddy.Context
	logger *zap.Logger
	start  func() error

	started atomic.Bool
	// tried is closed when start has been tried once, or never will be.
	tried chan struct{}
	// firstError is what that try returned. It is set before tried is closed.
	firstError error
	running    sync.WaitGroup
}

// startWhenAccepted arranges for start to be called, and again until it succeeds.
func startWhenAccepted(ctx caddy.Context, start func() error) (*startup, error) {
	app, err := ctx.App("events")
	if err != nil {
		return nil, err
	}
	events, _ := app.(*caddyevents.App)
	s := &startup{ctx: ctx, logger: ctx.Logger(), start: start, tried: make(chan struct{})}
	return s, events.Subscribe(&caddyevents.Subscription{
		Events:   []string{"started", "stopping"},
		Handlers: []caddyevents.Handler{s},
	})
}

// Handle hears that all of the config's apps have started, or are about to stop.
func (s *startup) Handle(_ context.Context, event caddy.Event) error {
	switch {
	case event.Origin() != nil:
		// This is some module's event of the same name.
	case event.Name() == "started":
		starting.Store(s, nil)
		s.running.Go(s.run)
	default:
		// The gates that replace this one must first take over what outlives a reload.
		_ = AwaitRunningConfig() // a gate that fails logs why
	}
	return nil
}

func (s *startup) run() {
	defer starting.Delete(s)
	if s.awaitAcceptance() {
		s.firstError = s.try()
	}
	close(s.tried)
	if s.firstError == nil {
		return
	}

	s.logger.Error("the gate cannot start; it answers 503 and keeps trying", zap.Error(s.firstError))
	for s.pause(startRetryInterval) {
		if s.try() == nil {
			s.logger.Info("the gate has started")
			return
		}
	}
}

func (s *startup) try() error {
	err := s.start()
	s.started.Store(err == nil)
	return err
}

// awaitAcceptance reports whether the config became the running one. A load can
// still fail after the event, in the admin endpoint, and Caddy has no later one.
func (s *startup) awaitAcceptance() bool {
	for !s.configIsRunning() {
		if !s.pause(acceptPollInterval) {
			return false
		}
	}
	return true
}

func (s *startup) configIsRunning() bool {
	active := caddy.ActiveContext()
	return active.Context != nil && active.Done() == s.ctx.Done()
}

// pause returns false if the config is unloaded first.
func (s *startup) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// await holds a request back until the gate has started. If it returns false, it has answered.
func (s *startup) await(w http.ResponseWriter, r *http.Request) bool {
	if s.started.Load() {
		return true
	}
	select {
	case <-s.tried:
	case <-s.ctx.Done():
	case <-r.Context().Done():
	}
	if s.started.Load() {
		return true
	}
	w.Header().Set("Retry-After", "1")
	ingress.Refuse(w, http.StatusServiceUnavailable,
		"The gate has not started. Try again; the operator's log says why.")
	return false
}

var _ caddyevents.Handler = (*startup)(nil)
