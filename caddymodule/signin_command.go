package caddymodule

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// servedURL is the public URL of `caddy mcp serve` with its defaults.
const servedURL = "http://127.0.0.1:8080"

// storeFlags find the site whose store a command works on. The server may be running.
type storeFlags struct {
	configFlags
	url string
}

func (f *storeFlags) addTo(cmd *cobra.Command) {
	f.configFlags.addTo(cmd)
	cmd.PersistentFlags().StringVar(&f.url, "url", "", "Public URL of the site, if the config has several or there is no config")
}

func (f *storeFlags) handler(cmd *cobra.Command) (h *Handler, err error) {
	wanted := servedURL
	if f.url != "" {
		if wanted, err = oauthsrv.CanonicalIssuer(f.url); err != nil {
			return nil, fmt.Errorf("--url: %w", err)
		}
	}
	found, err := f.handlers()
	if errors.Is(err, errNoConfig) {
		cmd.PrintErrf("There is no config here, so this is for `caddy mcp serve` at %s. For another site, give --config.\n", wanted)
		h = &Handler{PublicURL: wanted}
		h.Ceilings = []policy.CeilingRule{{Ceiling: policy.CeilingDelete}} // its --ceiling is not known here
		h.site, err = h.check()
		return h, err
	} else if err != nil {
		return nil, err
	}
	var urls []string
	for _, c := range found {
		if f.url == "" && len(found) == 1 || f.url != "" && c.site.url == wanted {
			return c.Handler, nil
		}
		urls = append(urls, c.site.url)
	}
	return nil, fmt.Errorf("choose a site with --url: the config has %s", strings.Join(urls, ", "))
}

// run makes the body of a command.
func (f *storeFlags) run(do func(cmd *cobra.Command, args []string, s *site, store *oauthsrv.Store) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		caddy.BufferedLog() // never flushed: reading the config is no news
		h, err := f.handler(cmd)
		if err != nil {
			return err
		}
		if h.Off {
			return fmt.Errorf("%s has `sign_in off`, so it has no keys or grants", h.site.url)
		}
		cfg, _ := h.storeConfig() // openStore reports this
		_, missing := os.Stat(cfg.DSN)
		a, err := h.openStore(cmd.Context(), slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		if a.inFile() && errors.Is(missing, fs.ErrNotExist) {
			cmd.PrintErrf("Made a new store at %s. If the server runs as another user, run this as that user: it has a store of its own.\n", a.dsn)
		}
		return errors.Join(do(cmd, args, h.site, a.store), a.close())
	}
}

// printRows prints a list as JSON, or as a table whose heading and rows have tabs between their cells.
func printRows[T any](cmd *cobra.Command, list []T, heading string, row func(T) string) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), list)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, item := range list {
		fmt.Fprintln(table, row(item))
	}
	return table.Flush()
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }
