package caddymodule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/policy"
)

func init() { subcommands = append(subcommands, serveCommand) }

type serveFlags struct {
	target
	listen, url, ceiling string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve [--listen ADDR] [--ceiling LEVEL] (--to URL | --openapi SPEC | -- COMMAND [ARG...])",
		Short: "Runs the gate with no config file",
		Long: `Runs the gate in front of one MCP server, with sign-in by the owner's passphrase.
It prints the URL to connect to, and what to paste into common clients.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.start(cmd.OutOrStdout(), args); err != nil {
				return err
			}
			select {} // Caddy exits on a signal
		},
	}
	f.addTo(cmd)
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:8080", "Address to listen on")
	cmd.Flags().StringVar(&f.url, "url", "", "Public URL, if clients come through a tunnel or another proxy (default: that of --listen)")
	cmd.Flags().StringVar(&f.ceiling, "ceiling", "read", "Highest level that callers may reach: none, read, stage, write or delete")
	return cmd
}

func (f *serveFlags) start(out io.Writer, args []string) error {
	ceiling, err := policy.ParseCeiling(f.ceiling)
	if err != nil {
		return fmt.Errorf("--ceiling: %w", err)
	}
	host, port, err := net.SplitHostPort(f.listen)
	if err != nil || port == "0" {
		return fmt.Errorf("--listen %s: give a host and a port, such as 127.0.0.1:8080", f.listen)
	}
	if !ingress.Loopback(host) {
		host = "localhost"
	}
	h := &Handler{PublicURL: cmp.Or(f.url, "http://"+net.JoinHostPort(host, port))}
	h.Ceilings = []policy.CeilingRule{{Ceiling: ceiling}}
	module, err := f.module(args)
	if err != nil {
		return err
	}
	h.UpstreamRaw = upstreamJSON(module)
	h.site, err = h.check()
	if err != nil {
		return err
	}
	caddy.TrapSignals()
	if err := caddy.Run(standalone(f.listen, h, nil)); err != nil {
		return err
	}
	if err := awaitRunningConfig(); err != nil {
		return errors.Join(err, caddy.Stop())
	}
	if len(args) > 0 {
		// A command that cannot run is best heard of now, and not from a client.
		if err := tryUpstream(h); err != nil {
			return errors.Join(err, caddy.Stop())
		}
	}
	return printConnect(out, h, ceiling)
}

// tryUpstream lists the tools through the upstream that the running config shares with h.
func tryUpstream(h *Handler) error {
	ctx, cancel := caddy.NewContext(caddy.ActiveContext())
	defer cancel()
	ep := h.site.endpoints[0]
	up, err := h.loadUpstream(ctx, ep)
	if err != nil {
		return err
	}
	g := gate.New(gate.Config{Policy: ep.policy, Upstream: up, Logger: slog.New(slog.DiscardHandler)})
	_, err = g.ListWithoutClient(ctx, &policy.Caller{ID: "owner", Kind: policy.Owner})
	return err
}

// standalone returns the config of a Caddy that serves only h. trustedProxies may be nil.
func standalone(listen string, h *Handler, trustedProxies json.RawMessage) *caddy.Config {
	// The site has no host: a named one would answer a foreign Host with an empty 200.
	server := &caddyhttp.Server{
		Listen:    []string{listen},
		AutoHTTPS: &caddyhttp.AutoHTTPSConfig{Disabled: true},
		Protocols: []string{"h1"},
		Routes:    caddyhttp.RouteList{{HandlersRaw: []json.RawMessage{caddyconfig.JSONModuleObject(h, "handler", "mcp", nil)}}},

		// Strict, or a client could choose its own address with X-Forwarded-For.
		TrustedProxiesRaw: trustedProxies, TrustedProxiesStrict: 1,
	}
	return &caddy.Config{
		Admin:   &caddy.AdminConfig{Disabled: true, Config: &caddy.ConfigSettings{Persist: new(false)}},
		AppsRaw: caddy.ModuleMap{"http": caddyconfig.JSON(caddyhttp.App{Servers: map[string]*caddyhttp.Server{"mcp": server}}, nil)},
	}
}

func printConnect(out io.Writer, h *Handler, ceiling policy.Ceiling) error {
	passphrase, file, err := ownerPassphrase()
	if err != nil {
		return err
	}
	if f, ok := out.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) {
		passphrase = "in " + file // this output may end up in a log
	}
	_, err = fmt.Fprintf(out, `
The gate is up, with the ceiling %[3]s.

  URL          %[1]s
  Passphrase   %[2]s

Connect a client, and give the passphrase when its browser window opens:

  Claude Code  claude mcp add --transport http reach %[1]s
  VS Code      code --add-mcp '{"name":"reach","type":"http","url":"%[1]s"}'
  Cursor       in ~/.cursor/mcp.json: {"mcpServers":{"reach":{"url":"%[1]s"}}}

`, h.site.urls()[0], passphrase, ceiling)
	return err
}
