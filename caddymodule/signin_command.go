package caddymodule

import (
	"errors"
	"fmt"
	"log/slog"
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
		wanted, err = oauthsrv.CanonicalIssuer(f.url)
		if err != nil {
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

// storeUse is what a command does to the store.
type storeUse int

const (
	readsStore storeUse = iota
	// changesStore needs a store that exists.
	changesStore
	// createsStore makes the store if there is none, by calling Prepare once its arguments are good.
	createsStore
)

const otherUserHint = "If the server runs as another user, run this as that user: it has a store of its own."

// storeCommand is the body of a command that has the store open.
type storeCommand func(cmd *cobra.Command, args []string, s *site, store *oauthsrv.Store) error

// run makes the body of a command.
func (f *storeFlags) run(use storeUse, do storeCommand) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		caddy.BufferedLog() // never flushed: reading the config is no news
		h, err := f.handler(cmd)
		if err != nil {
			return err
		}
		if h.Off {
			return fmt.Errorf("%s has `sign_in off`, so it has no keys or grants", h.site.url)
		}
		a, err := h.inspectStore(cmd.Context(), slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, a.close()) }()
		missing := !a.store.Exists()
		switch {
		case missing && use == changesStore:
			return errors.New(a.describeMissing())
		case missing && use == readsStore:
			cmd.PrintErrln(a.describeMissing())
		case use == changesStore:
			if err := a.store.Prepare(cmd.Context()); err != nil {
				return err
			}
		}
		err = do(cmd, args, h.site, a.store)
		if missing && a.store.Exists() && a.inFile() {
			cmd.PrintErrf("Made a new store at %s. %s\n", a.dsn, otherUserHint)
		}
		return err
	}
}

func (a *access) describeMissing() string {
	if !a.inFile() {
		return "There is no store in that database yet."
	}
	return fmt.Sprintf("There is no store at %s yet. %s", a.dsn, otherUserHint)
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
