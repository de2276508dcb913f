package lock

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"
)

// pollEvery is how often a gate looks at its file. Polling also sees what file
// events miss: network mounts, and the link swaps of Kubernetes.
const pollEvery = time.Second

// File is a lock file as a gate uses it. Until it is loaded it withholds everything.
type File struct {
	Path  string
	state atomic.Pointer[state]
}

type state struct {
	lock Lock
	// toolsOnly is true of a file that has been read, and pins no server's prompts or instructions.
	toolsOnly bool
	info      fs.FileInfo
	err       error
}

// NewFile does not touch the file.
func NewFile(path string) *File {
	f := &File{Path: path}
	f.state.Store(&state{err: errors.New("it has not been read")})
	return f
}

// Load reads the file if it may have changed, and reports whether that changed anything.
func (f *File) Load() bool {
	old, next := f.state.Load(), new(state)
	next.info, next.err = os.Stat(f.Path)
	if next.err == nil {
		if unchanged(old.info, next.info) {
			return false
		}
		next.lock, next.err = Read(f.Path)
		next.toolsOnly = next.err == nil && !next.lock.pinsGuidance()
	}
	if errors.As(next.err, new(*fs.PathError)) {
		next.info = nil // a change of owner or mode may mend it
	}
	f.state.Store(next)
	return old.err == nil || next.err == nil || old.err.Error() != next.err.Error()
}

func unchanged(before, now fs.FileInfo) bool {
	if before == nil || !os.SameFile(before, now) {
		return false
	}
	return before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// Problem says why the file withholds every tool, for the operator, or is "".
func (f *File) Problem() string {
	err := f.state.Load().err
	switch {
	case err == nil:
		return ""
	case errors.Is(err, fs.ErrNotExist):
		return "The lock file " + f.Path + " is missing, so every tool is withheld. Make it with `caddy mcp lock`."
	default:
		return "The lock file " + f.Path + " cannot be read (" + err.Error() + "), so every tool is withheld. " +
			"Restore it, or make it again with `caddy mcp lock --force`."
	}
}

// Watch loads the file now, and follows it until ctx ends.
func (f *File) Watch(ctx context.Context, log *slog.Logger) {
	f.refresh(log)
	go func() {
		tick := time.Tick(pollEvery)
		for {
			select {
			case <-tick:
				f.refresh(log)
			case <-ctx.Done():
				return
			}
		}
	}()
}

func (f *File) refresh(log *slog.Logger) {
	old := f.state.Load().lock
	if !f.Load() {
		return
	}
	if problem := f.Problem(); problem != "" {
		log.Error("the lock file withholds every tool", "file", f.Path, "why", problem)
		return
	}
	var unpinned []string
	for _, c := range Compare(old, f.state.Load().lock) {
		if c.Kind != Added {
			unpinned = append(unpinned, c.Server+" "+c.subject())
		}
	}
	log.Info("read the lock file", "file", f.Path, "changed_or_removed", unpinned)
}
