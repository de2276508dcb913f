package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/gateway/lock"
	"github.com/caddy-reach/caddy-reach/internal/site"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

type lockFlags struct {
	configFlags
	offline
	as           []string
	check, force bool
}

func lockCommand() *cobra.Command {
	var f lockFlags
	cmd := &cobra.Command{
		Use:   "lock [--check] [--as WHO]...",
		Short: "Pins the definitions of the upstream's tools",
		Long: `Writes each tool's definition to the file that the config's lock line names, and
prints what changed. The gate withholds a tool that is not as it stands there.
A running gate follows the file, with no reload.`,
		Args: cobra.NoArgs,
	}
	f.addTo(cmd)
	f.setBody(cmd, f.run)
	cmd.Flags().BoolVar(&f.check, "check", false, "Write nothing, and fail if anything changed")
	cmd.Flags().BoolVar(&f.force, "force", false, "Replace a file that is not a readable lock file")
	cmd.Flags().StringArrayVar(&f.as, "as", nil, "Also pin the tools that the upstream shows this caller")
	return cmd
}

func (f *lockFlags) run(cmd *cobra.Command, _ []string) error {
	locks, err := f.currentLocks(cmd)
	if err != nil {
		return err
	}
	if len(locks) == 0 {
		return errors.New("the config names no lock file: add a line such as `lock tools.lock.json` to its mcp block")
	}
	var failures []error
	for _, path := range slices.Sorted(maps.Keys(locks)) {
		failures = append(failures, f.update(cmd.OutOrStdout(), path, locks[path]))
	}
	return errors.Join(failures...)
}

// currentLocks returns what each file should hold, by its path. It fails unless every upstream answers.
func (f *lockFlags) currentLocks(cmd *cobra.Command) (map[string]lock.Lock, error) {
	sites, err := f.sites()
	if err != nil {
		return nil, err
	}
	locks := map[string]lock.Lock{}
	for _, s := range sites {
		for _, server := range s.Servers() {
			if server.Lock == nil {
				continue
			}
			if err := f.pin(cmd, s, server, pinsOf(locks, server)); err != nil {
				return nil, fmt.Errorf("%s: %w", server.ID(), err)
			}
		}
	}
	return locks, nil
}

// pinsOf returns a server's part of its lock file. Sites that have the same file and path share it.
func pinsOf(locks map[string]lock.Lock, server *site.Server) lock.Tools {
	file, key := server.Lock.Path, server.LocalID()
	if locks[file] == nil {
		locks[file] = lock.Lock{}
	}
	if locks[file][key] == nil {
		locks[file][key] = lock.Tools{}
	}
	return locks[file][key]
}

// pin adds to pinned the tools that a server shows to anyone, and to each caller of --as.
func (f *lockFlags) pin(cmd *cobra.Command, s checkedSite, server *site.Server, pinned lock.Tools) error {
	warned := map[string]bool{} // by digest
	for _, who := range append([]string{toolreport.Anyone}, f.as...) {
		caller, err := s.caller(who)
		if err != nil {
			return err
		}
		tools, err := f.listTools(s, server, caller, lock.ListForAllClients)
		if err != nil {
			return err
		}
		for _, tool := range tools {
			if pinned[tool.Name][tool.Digest] != nil || warned[tool.Digest] {
				continue
			}
			if err := pinned.Add(tool.Raw); err != nil {
				warned[tool.Digest] = true
				cmd.PrintErrf("%s %s stays withheld: %v.\n", server.LocalID(), safetext.Line(tool.Name), err)
			}
		}
	}
	return nil
}

// update prints how a file differs from current, and writes it unless the command only checks.
func (f *lockFlags) update(out io.Writer, path string, current lock.Lock) error {
	old, err := f.readOld(path)
	if err != nil {
		return err
	}
	count := 0
	for _, tools := range current {
		count += len(tools)
	}

	changes := lock.Compare(old, current)
	if old != nil {
		if len(changes) == 0 {
			_, err = fmt.Fprintf(out, "%s is up to date, with %s.\n", path, safetext.Count(count, "tool"))
			return err
		}
		for _, change := range changes {
			fmt.Fprint(out, change)
		}
	}
	if f.check {
		changed := safetext.Count(len(changes), "tool")
		return fmt.Errorf("%s is out of date, by %s: review, then run `caddy mcp lock`", path, changed)
	}

	if err := current.Write(path); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	_, err = fmt.Fprintf(out, "Locked %s in %s.\n", safetext.Count(count, "tool"), path)
	return err
}

// readOld returns what a file holds now. It fails if the command may not go on without that.
func (f *lockFlags) readOld(path string) (lock.Lock, error) {
	old, err := lock.Read(path)
	missing := errors.Is(err, fs.ErrNotExist)
	mayReplace := f.force && !f.check
	switch {
	case missing && f.check:
		return nil, fmt.Errorf("%s is missing: make it with `caddy mcp lock`", path)
	case err == nil, missing, mayReplace:
		return old, nil
	}
	// A mistyped lock line may name any file, so it is not overwritten unasked.
	return nil, fmt.Errorf(
		"%s cannot be read as a lock file: %s. Restore it, or replace it with `caddy mcp lock --force`",
		path, safetext.Line(err.Error()),
	)
}
