package caddymodule

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/gateway/lock"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

func init() { subcommands = append(subcommands, lockCommand) }

type lockFlags struct {
	configFlags
	offline
	as           []string
	check, force bool
}

func lockCommand() *cobra.Command {
	var f lockFlags
	cmd := &cobra.Command{
		Use: "lock [--check] [--as WHO]...", Short: "Pins the definitions of the upstream's tools", Args: cobra.NoArgs,
		Long: `Writes each tool's definition to the file that the config's lock line names, and
prints what changed. The gate withholds a tool that is not as it stands there.
A running gate follows the file, with no reload.`,
	}
	f.addTo(cmd)
	f.run(cmd, f.lock)
	cmd.Flags().BoolVar(&f.check, "check", false, "Write nothing, and fail if anything changed")
	cmd.Flags().BoolVar(&f.force, "force", false, "Replace a file that is not a readable lock file")
	cmd.Flags().StringArrayVar(&f.as, "as", nil, "Also pin the tools that the upstream shows this caller")
	return cmd
}

func (f *lockFlags) lock(cmd *cobra.Command, _ []string) error {
	locks, err := f.survey(cmd)
	if err != nil {
		return err
	}
	if len(locks) == 0 {
		return errors.New("the config names no lock file: add a line such as `lock tools.lock.json` to its mcp block")
	}
	var failures []error
	for _, path := range slices.Sorted(maps.Keys(locks)) {
		failures = append(failures, f.update(cmd, path, locks[path]))
	}
	return errors.Join(failures...)
}

// survey returns what each file should hold. Nothing is written unless every upstream answers.
func (f *lockFlags) survey(cmd *cobra.Command) (map[string]lock.Lock, error) {
	sites, err := f.handlers()
	if err != nil {
		return nil, err
	}
	locks := map[string]lock.Lock{}
	for _, c := range sites {
		for _, ep := range c.site.endpoints {
			if ep.lock == nil {
				continue
			}
			if locks[ep.lock.Path] == nil {
				locks[ep.lock.Path] = lock.Lock{}
			}
			l := locks[ep.lock.Path]
			if l[ep.path] == nil { // else another site has this path too
				l[ep.path] = lock.Tools{}
			}
			if err := f.pin(cmd, c, ep, l[ep.path]); err != nil {
				return nil, fmt.Errorf("%s%s: %w", c.site.url, ep.path, err)
			}
		}
	}
	return locks, nil
}

func (f *lockFlags) pin(cmd *cobra.Command, c configured, ep *endpoint, pinned lock.Tools) error {
	told := map[string]bool{}
	for _, who := range append([]string{toolreport.Anyone}, f.as...) {
		caller, err := c.caller(who)
		if err != nil {
			return err
		}
		tools, err := f.tools(c, ep, caller, lock.ListForAllClients)
		if err != nil {
			return err
		}
		for _, t := range tools {
			if pinned[t.Name][t.Digest] != nil || told[t.Digest] {
				continue
			}
			if err := pinned.Add(t.Raw); err != nil {
				told[t.Digest] = true
				cmd.PrintErrf("%s %s stays withheld: %v.\n", ep.path, safetext.Line(t.Name), err)
			}
		}
	}
	return nil
}

func (f *lockFlags) update(cmd *cobra.Command, path string, now lock.Lock) error {
	old, err := lock.Read(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && f.check:
		return fmt.Errorf("%s is missing: make it with `caddy mcp lock`", path)
	case err != nil && !missing && (f.check || !f.force): // a mistyped line may name any file
		return fmt.Errorf("%s cannot be read as a lock file: %s. Restore it, or replace it with `caddy mcp lock --force`", path, safetext.Line(err.Error()))
	}
	out, changes, count := cmd.OutOrStdout(), lock.Compare(old, now), 0
	for _, tools := range now {
		count += len(tools)
	}
	if old != nil {
		for _, change := range changes {
			fmt.Fprint(out, change)
		}
	}
	switch {
	case old != nil && len(changes) == 0:
		_, err = fmt.Fprintf(out, "%s is up to date, with %s.\n", path, safetext.Count(count, "tool"))
		return err
	case f.check:
		return fmt.Errorf("%s is out of date, by %s: review, then run `caddy mcp lock`", path, safetext.Count(len(changes), "tool"))
	}
	if err = now.Write(path); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	_, err = fmt.Fprintf(out, "Locked %s in %s.\n", safetext.Count(count, "tool"), path)
	return err
}
