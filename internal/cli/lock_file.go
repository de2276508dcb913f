package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/gateway/lock"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

// update prints how a file differs from what its servers offer, and writes it unless the command only checks.
func (f *lockFlags) update(cmd *cobra.Command, path string, targets []*lockTarget) error {
	if !slices.ContainsFunc(targets, func(t *lockTarget) bool { return t.err == nil }) {
		return nil // there is nothing to compare the file with
	}
	old, err := f.readOld(path)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fresh := f.freshPins(cmd, old, targets)
	next := f.keptPins(old, targets)
	maps.Copy(next, fresh)

	changes := lock.Compare(old, next)
	if old != nil {
		for _, change := range changes {
			fmt.Fprint(out, change)
		}
		if len(changes) == 0 && (f.check || !f.force) {
			printToolsOnly(cmd, old, fresh)
			_, err = fmt.Fprintf(out, "%s is up to date%s, with %s.\n", path, scopeOf(fresh, next), countPins(fresh))
			return err
		}
	}
	if f.check {
		changed := safetext.Count(len(changes), "change")
		return fmt.Errorf("%s is out of date, by %s: review, then run `caddy mcp lock`", path, changed)
	}

	if err := next.Write(path); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	_, err = fmt.Fprintf(out, "Locked %s in %s.\n", countPins(fresh), path)
	return err
}

// freshPins returns the pins of the servers that answered.
func (f *lockFlags) freshPins(cmd *cobra.Command, old lock.Lock, targets []*lockTarget) lock.Lock {
	fresh := lock.Lock{}
	for _, t := range targets {
		if t.err != nil {
			continue
		}
		pinned := t.pins(cmd)
		if f.check && old.PinsOnlyTools(t.key) {
			pinned.Guidance = nil // the gate does not check it either
		}
		fresh[t.key] = pinned
	}
	return fresh
}

// keptPins returns the old pins that stay unless fresh ones replace them. Only a
// run for all servers drops those of servers that the config no longer has.
func (f *lockFlags) keptPins(old lock.Lock, targets []*lockTarget) lock.Lock {
	isPartial := f.endpoint != "" || f.server != ""
	kept := lock.Lock{}
	for key, pinned := range old {
		if isPartial || slices.ContainsFunc(targets, func(t *lockTarget) bool { return t.key == key }) {
			kept[key] = pinned
		}
	}
	return kept
}

// printToolsOnly names the servers whose prompts and instructions the file does not pin.
func printToolsOnly(cmd *cobra.Command, old, fresh lock.Lock) {
	for _, key := range slices.Sorted(maps.Keys(fresh)) {
		if old.PinsOnlyTools(key) {
			fmt.Fprintf(cmd.OutOrStdout(), "%s has only its tools pinned. "+
				"`caddy mcp lock --force` pins its prompts and instructions too.\n", key)
		}
	}
}

// scopeOf says that a verdict is not on the whole file, if it is not.
func scopeOf(fresh, all lock.Lock) string {
	if len(fresh) == len(all) {
		return ""
	}
	return fmt.Sprintf(" for %d of its %d servers", len(fresh), len(all))
}

func countPins(l lock.Lock) string {
	var tools, prompts, instructed int
	for _, server := range l {
		tools += len(server.Tools)
		if server.Guidance != nil {
			prompts += len(server.Guidance.Prompts)
			instructed += min(len(server.Guidance.Instructions), 1)
		}
	}
	text := safetext.Count(tools, "tool")
	if prompts > 0 {
		text += " and " + safetext.Count(prompts, "prompt")
	}
	if instructed > 0 {
		text += ", and the instructions of " + safetext.Count(instructed, "server")
	}
	return text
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
