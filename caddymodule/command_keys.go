package caddymodule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

func init() { subcommands = append(subcommands, keysCommand) }

func keysCommand() *cobra.Command {
	var f storeFlags
	cmd := &cobra.Command{
		Use: "keys", Short: "Manages API keys, for clients with no browser",
		Args: cobra.NoArgs, RunE: showHelp,
	}
	f.addTo(cmd)
	create := &cobra.Command{
		Use: "create NAME --ceiling LEVEL [--endpoint PATH] [--expires DURATION]", Short: "Makes a key and prints it, this once",
		Args: cobra.ExactArgs(1), RunE: f.run(createsStore, createKey),
	}
	create.Flags().String("ceiling", "", "Highest level that the key may reach: read, stage, write or delete (required)")
	create.Flags().String("endpoint", "", "Path of the endpoint that takes the key, if the site has several")
	create.Flags().String("expires", "", "How long the key lasts, such as 90d (default: until it is revoked)")
	list := &cobra.Command{Use: "list", Short: "Lists the keys", Args: cobra.NoArgs, RunE: f.run(readsStore, listKeys)}
	list.Flags().Bool("json", false, "Print JSON")
	cmd.AddCommand(create, list,
		&cobra.Command{
			Use: "revoke NAME", Short: "Ends a key, within seconds",
			Args: cobra.ExactArgs(1), RunE: f.run(changesStore, revokeKey),
		},
		&cobra.Command{
			Use: "rotate-signing", Short: "Replaces the key that signs access tokens, and signs nobody out",
			Args: cobra.NoArgs, RunE: f.run(changesStore, rotateSigningKey),
		})
	return cmd
}

func createKey(cmd *cobra.Command, args []string, s *site, store *oauthsrv.Store) (err error) {
	flag := func(name string) string { return cmd.Flag(name).Value.String() }
	key := oauthsrv.APIKey{Name: args[0]}
	if flag("ceiling") == "" {
		return errors.New("give the key a ceiling, such as --ceiling read")
	}
	key.Ceiling, err = policy.ParseCeiling(flag("ceiling"))
	if err != nil {
		return fmt.Errorf("--ceiling: %w", err)
	}
	if cmd.Flags().Changed("expires") {
		lifetime, err := caddy.ParseDuration(flag("expires"))
		if err != nil || lifetime <= 0 {
			return errors.New("--expires takes a positive duration, such as 90d or 12h")
		}
		key.Expires = time.Now().Add(lifetime)
	}
	ep := s.paths[flag("endpoint")]
	if flag("endpoint") == "" && len(s.endpoints) == 1 {
		ep = s.endpoints[0]
	}
	if ep == nil {
		return fmt.Errorf("a key is for one endpoint: give --endpoint with one of %s", strings.ReplaceAll(strings.Join(s.urls(), ", "), s.url, ""))
	}
	key.Endpoint = ep.path
	if err := store.Prepare(cmd.Context()); err != nil {
		return err
	}
	secret, err := store.CreateKey(cmd.Context(), s.url, key)
	if err != nil {
		return err
	}
	caller := &policy.Caller{ID: "key:" + key.Name, Kind: policy.Key, Subject: key.Name, Token: policy.CeilingDelete}
	if most := ep.policy.Most(caller); most.Below(key.Ceiling) {
		cmd.PrintErrf("The config permits this key nothing above %s. To change that, add `ceiling %s for %s`.\n", most, key.Ceiling, caller.ID)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
	return err
}

func listKeys(cmd *cobra.Command, _ []string, s *site, store *oauthsrv.Store) (err error) {
	keys := []oauthsrv.APIKey{}
	if store.Exists() {
		keys, err = store.Keys(cmd.Context(), s.url)
		if err != nil {
			return err
		}
	}
	return printRows(cmd, keys, "NAME\tENDPOINT\tCEILING\tCREATED\tEXPIRES", func(k oauthsrv.APIKey) string {
		expires := localTime(k.Expires)
		if k.Expires.IsZero() {
			expires = "never"
		} else if k.Expires.Before(time.Now()) {
			expires += " (expired)"
		}
		return strings.Join([]string{k.Name, k.Endpoint, k.Ceiling.String(), localTime(k.Created), expires}, "\t")
	})
}

func revokeKey(cmd *cobra.Command, args []string, s *site, store *oauthsrv.Store) error {
	err := store.RevokeKey(cmd.Context(), s.url, args[0])
	if errors.Is(err, oauthsrv.ErrNotFound) {
		return fmt.Errorf("%s has no key named %s: see `caddy mcp keys list`", s.url, args[0])
	} else if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Revoked the key %s.\n", args[0])
	}
	return err
}

func rotateSigningKey(cmd *cobra.Command, _ []string, _ *site, store *oauthsrv.Store) error {
	err := store.RotateSigningKey(cmd.Context())
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "A new key signs access tokens. Those signed with the old one last out their hour.")
	}
	return err
}
