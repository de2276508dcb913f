package caddymodule

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

func init() { subcommands = append(subcommands, grantsCommand) }

func grantsCommand() *cobra.Command {
	var f storeFlags
	cmd := &cobra.Command{
		Use: "grants", Short: "Shows who is connected through which client, and takes access away",
		Args: cobra.NoArgs, RunE: showHelp,
	}
	f.addTo(cmd)
	cmd.PersistentFlags().String("person", "", "Only this person's: an address, owner, or <provider-name>:<subject>")
	cmd.PersistentFlags().String("client", "", "Only this client's: its id or name")
	list := &cobra.Command{
		Use: "list", Short: "Lists the grants",
		Args: cobra.NoArgs, RunE: f.run(readsStore, listGrants),
	}
	list.Flags().Bool("json", false, "Print JSON")
	cmd.AddCommand(list, &cobra.Command{
		Use: "revoke [ID] [--person WHO] [--client CLIENT]", Short: "Ends the grants that match all that is given, within seconds",
		Args: cobra.MaximumNArgs(1), RunE: f.run(changesStore, revokeGrants),
	})
	return cmd
}

func grantFilter(cmd *cobra.Command, args []string) oauthsrv.GrantFilter {
	return oauthsrv.GrantFilter{ID: strings.Join(args, ""), Person: cmd.Flag("person").Value.String(), Client: cmd.Flag("client").Value.String()}
}

func listGrants(cmd *cobra.Command, args []string, s *site, store *oauthsrv.Store) (err error) {
	grants := []oauthsrv.Grant{}
	if store.Exists() {
		grants, err = store.Grants(cmd.Context(), s.url, grantFilter(cmd, args))
		if err != nil {
			return err
		}
	}
	return printRows(cmd, grants, "ID\tPERSON\tCLIENT\tRETURNS TO\tENDPOINT\tLEVEL\tCREATED\tREFRESHED", func(g oauthsrv.Grant) string {
		person := strconv.QuoteToGraphic(cmp.Or(g.Email, g.Person)) // a provider's text must not drive the terminal
		return strings.Join([]string{
			g.ID, person[1 : len(person)-1], g.ClientName, g.ClientHost, g.Endpoint, g.Level.String(), localTime(g.Created), localTime(g.Refreshed),
		}, "\t")
	})
}

func revokeGrants(cmd *cobra.Command, args []string, s *site, store *oauthsrv.Store) error {
	filter := grantFilter(cmd, args)
	// A variable that is not set must not widen what is revoked.
	if filter == (oauthsrv.GrantFilter{}) || (len(args) > 0) != (filter.ID != "") ||
		cmd.Flags().Changed("person") != (filter.Person != "") || cmd.Flags().Changed("client") != (filter.Client != "") {
		return errors.New("give a grant's id, --person or --client, with no empty value")
	}
	n, err := store.RevokeGrants(cmd.Context(), s.url, filter)
	switch {
	case err != nil:
		return err
	case n == 0:
		return errors.New("no grant matches: see `caddy mcp grants list`; a person is named with --person, and a client with --client")
	case n == 1:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Revoked 1 grant.")
	default:
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Revoked %d grants.\n", n)
	}
	return err
}
