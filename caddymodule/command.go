package caddymodule

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/spf13/cobra"
)

// subcommands make the commands under `caddy mcp`. Each file adds its own from init.
var subcommands []func() *cobra.Command

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "mcp",
		Short: "Puts sign-in and a reach ceiling in front of an MCP server",
		CobraFunc: func(cmd *cobra.Command) {
			cmd.Args, cmd.RunE = cobra.NoArgs, showHelp
			for _, subcommand := range subcommands {
				cmd.AddCommand(subcommand())
			}
		},
	})
}

// showHelp is the body of a command that only has subcommands. With no body,
// cobra would take a mistyped subcommand for a request for help.
func showHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// configFlags are the flags with which `caddy run` finds its config.
type configFlags struct{ file, adapter string }

func (f *configFlags) addTo(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVarP(&f.file, "config", "c", "", "Configuration file (default: an adjacent Caddyfile)")
	cmd.PersistentFlags().StringVarP(&f.adapter, "adapter", "a", "", "Name of config adapter to apply")
}

var errNoConfig = errors.New("no config: give --config, or run this beside a Caddyfile")

// configured is an mcp handler as a config has it, not provisioned.
type configured struct {
	*Handler
	server *caddyhttp.Server
}

// handlers returns the config's mcp handlers, one for each public URL, with
// their sites checked. With no config at all the error is errNoConfig.
func (f *configFlags) handlers() ([]configured, error) {
	raw, file, err := f.load()
	if err != nil {
		return nil, err
	}
	if file == "" {
		return nil, errNoConfig
	}
	var cfg struct {
		Apps struct{ HTTP caddyhttp.App }
	}
	if err := json.Unmarshal(raw, &cfg); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var found []configured
	for _, name := range slices.Sorted(maps.Keys(cfg.Apps.HTTP.Servers)) {
		server := cfg.Apps.HTTP.Servers[name]
		rr := routeReader{server: server, visit: func(h *Handler) {
			if !slices.ContainsFunc(found, func(c configured) bool { return c.PublicURL == h.PublicURL }) {
				found = append(found, configured{h, server})
			}
		}}
		rr.routes(server.Routes)
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%s has no mcp directive", file)
	}
	for _, c := range found {
		c.site, err = c.check()
		if err != nil {
			return nil, fmt.Errorf("mcp %s: %w", c.PublicURL, err)
		}
	}
	return found, nil
}
