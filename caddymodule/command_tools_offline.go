package caddymodule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// offline is a Caddy with no apps, in which a command reaches upstreams. It
// listens nowhere, opens no store and manages no certificate.
type offline struct {
	verbose bool
	caddy   caddy.Context
}

// run makes the body of a command.
func (o *offline) run(cmd *cobra.Command, do func(cmd *cobra.Command, args []string) error) {
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "Show Caddy's log, with what a stdio server prints")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		cfg := new(caddy.Config)
		if !o.verbose {
			caddy.BufferedLog() // else the change of log is itself logged
			quiet := &caddy.CustomLog{BaseLog: caddy.BaseLog{Level: "panic"}}
			cfg.Logging = &caddy.Logging{Logs: map[string]*caddy.CustomLog{caddy.DefaultLoggerName: quiet}}
		}
		o.caddy, err = caddy.ProvisionContext(cfg)
		if err != nil {
			return err
		}
		return do(cmd, args)
	}
}

// lister is a way to list the upstream of a gate.
type lister func(context.Context, gate.Config, *policy.Caller) ([]*toolsfilter.Tool, error)

func listOnce(ctx context.Context, cfg gate.Config, caller *policy.Caller) ([]*toolsfilter.Tool, error) {
	listing, err := gate.New(cfg).ListWithoutClient(ctx, caller)
	if err != nil {
		return nil, err
	}
	return listing.Tools(), nil
}

// tools lists an endpoint's upstream for a caller, and stops whatever that started.
func (o *offline) tools(c configured, ep *endpoint, caller *policy.Caller, list lister) (tools []*toolsfilter.Tool, err error) {
	ctx, cleanUp := caddy.NewContext(o.caddy)
	defer cleanUp()
	cfg := gate.Config{Policy: ep.policy, Logger: slog.New(slog.DiscardHandler)}
	if o.verbose {
		cfg.Logger = ctx.Slogger()
	}
	if caller.ID == toolreport.Anyone {
		caller = &policy.Caller{ID: "owner", Kind: policy.Owner} // an upstream that is told who calls knows no "anyone"
	}
	use := func(ctx context.Context) (err error) {
		tools, err = list(ctx, cfg, caller)
		return err
	}
	cfg.Upstream, err = c.currentUpstream(ctx, ep)
	if err == nil {
		err = c.withoutClient(ctx, ep, use)
	}
	switch {
	case err != nil && o.verbose:
		return nil, fmt.Errorf("cannot list the tools: %s", safetext.Line(err.Error()))
	case err != nil:
		return nil, fmt.Errorf("cannot list the tools: %s (--verbose shows the log)", safetext.Line(err.Error()))
	}
	return tools, nil
}

func (c configured) currentUpstream(ctx caddy.Context, ep *endpoint) (upstream.Upstream, error) {
	began := time.Now()
	up, err := c.loadUpstream(ctx, ep)
	switch api := up.(type) {
	case nextUpstream:
		err = c.placeIn(c.server)
	case *OpenAPIUpstream:
		// A server may start on its last good copy of the document. A check must not pass on it.
		if s := api.Status(); s.LastSuccess.Before(began) && s.LastError == "" {
			api.keeper.Refresh(ctx)
		}
		if failure := api.Status().LastError; failure != "" {
			err = errors.New(failure)
		}
	}
	return up, err
}

// caller returns the caller that --as describes.
func (c configured) caller(who string) (*policy.Caller, error) {
	caller, err := toolreport.Caller(who, c.issuers())
	if err != nil {
		return nil, fmt.Errorf("--as: %w", err)
	}
	return caller, nil
}
