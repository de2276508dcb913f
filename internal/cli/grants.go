package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/site"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

func grantsCommand() *cobra.Command {
	var f storeFlags
	cmd := &cobra.Command{
		Use:   "grants",
		Short: "Shows who is connected through which client, and takes access away",
		Args:  cobra.NoArgs,
		RunE:  showHelp,
	}
	f.addTo(cmd)
	cmd.PersistentFlags().String("person", "", "Only this person's: an address, owner, or <provider-name>:<subject>")
	cmd.PersistentFlags().String("client", "", "Only this client's: its id or name")

	list := &cobra.Command{
		Use:   "list",
		Short: "Lists the grants",
		Args:  cobra.NoArgs,
		RunE:  f.withStore(readsStore, listGrants),
	}
	list.Flags().Bool("json", false, "Print JSON")

	revoke := &cobra.Command{
		Use:   "revoke [ID] [--person WHO] [--client CLIENT]",
		Short: "Ends the grants that match all that is given, within seconds",
		Args:  cobra.MaximumNArgs(1),
		RunE:  f.withStore(changesStore, revokeGrants),
	}
	cmd.AddCommand(list, revoke)
	return cmd
}

func grantFilter(cmd *cobra.Command, args []string) oauthsrv.GrantFilter {
	return oauthsrv.GrantFilter{
		ID:     strings.Join(args, ""),
		Person: cmd.Flag("person").Value.String(),
		Client: cmd.Flag("client").Value.String(),
	}
}

func listGrants(cmd *cobra.Command, args []string, s *site.Site, db *oauthsrv.Store) (err error) {
	grants := []oauthsrv.Grant{}
	if db.Exists() {
		grants, err = db.Grants(cmd.Context(), s.URL, grantFilter(cmd, args))
		if err != nil {
			return err
		}
	}
	heading := []string{"ID", "PERSON", "CLIENT", "RETURNS TO", "ENDPOINT", "LEVEL", "CREATED", "REFRESHED"}
	return printRows(cmd, grants, heading, grantCells)
}

func grantCells(g oauthsrv.Grant) []string {
	quoted := strconv.QuoteToGraphic(cmp.Or(g.Email, g.Person)) // a provider's text must not drive the terminal
	person := quoted[1 : len(quoted)-1]
	return []string{
		g.ID, person, g.ClientName, g.ClientHost, g.Endpoint, g.Level.String(),
		localTime(g.Created), localTime(g.Refreshed),
	}
}

func revokeGrants(cmd *cobra.Command, args []string, s *site.Site, db *oauthsrv.Store) error {
	filter := grantFilter(cmd, args)
	// A shell variable that is not set must not widen what is revoked.
	emptyID := slices.Contains(args, "")
	emptyPerson := cmd.Flags().Changed("person") && filter.Person == ""
	emptyClient := cmd.Flags().Changed("client") && filter.Client == ""
	if filter == (oauthsrv.GrantFilter{}) || emptyID || emptyPerson || emptyClient {
		return errors.New("give a grant's id, --person or --client, with no empty value")
	}

	n, err := db.RevokeGrants(cmd.Context(), s.URL, filter)
	switch {
	case err != nil:
		return err
	case n == 0:
		return errors.New("no grant matches: see `caddy mcp grants list`; " +
			"a person is named with --person, and a client with --client")
	case n == 1:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Revoked 1 grant.")
	default:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Revoked %d grants.\n", n)
	}
	return err
}
