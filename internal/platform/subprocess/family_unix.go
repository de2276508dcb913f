//go:build unix

package subprocess

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// family is a process group: a child and all that it starts.
type family int

func startFamily(cmd *exec.Cmd) (family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	f := family(cmd.Process.Pid)
	if err := guardian.watch(f); err != nil {
		f.kill()
		_ = cmd.Wait()
		guardian.forget(f)
		return 0, fmt.Errorf("starting the process that would end it with Caddy: %w", err)
	}
	return f, nil
}

func (f family) terminate() { _ = syscall.Kill(-int(f), syscall.SIGTERM) }
func (f family) kill()      { _ = syscall.Kill(-int(f), syscall.SIGKILL) }

// release ends what is left of the family once its first process has gone.
func (f family) release() {
	f.kill()
	guardian.forget(f)
}

// reaper is one more child, which runs while there are others. When its input
// closes, as the kernel sees to even after kill -9, it ends their families.
// Linux's parent-death signal would miss grandchildren, such as npx's.
type reaper struct {
	mu       sync.Mutex
	input    io.WriteCloser
	families map[family]struct{}
}

var (
	guardian   = reaper{families: map[family]struct{}{}}
	reaperRole = NewRole("reaper", reap)
)

func (r *reaper) watch(f family) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.families[f] = struct{}{}
	if r.input != nil {
		if _, err := fmt.Fprintln(r.input, f); err == nil {
			return nil
		}
	}
	return r.start()
}

func (r *reaper) start() error {
	spec, err := reaperRole.Spec()
	if err != nil {
		return err
	}
	cmd := exec.Command(spec.Command, spec.Args...) //nolint:gosec // this very program
	cmd.Env, cmd.SysProcAttr = spec.Env, &syscall.SysProcAttr{Setpgid: true}
	r.input, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	for f := range r.families {
		_, err = fmt.Fprintln(r.input, f)
	}
	return err
}

func (r *reaper) forget(f family) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.families, f)
	if r.input == nil {
		return
	}
	_, _ = fmt.Fprintln(r.input, -f) // one that has died is replaced at the next watch
	if len(r.families) == 0 {
		_ = r.input.Close()
		r.input = nil
	}
}

// reap reads the ids of families, negative when they have ended.
func reap() error {
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	families := map[family]struct{}{}
	for in := bufio.NewReader(os.Stdin); ; {
		var f family
		if _, err := fmt.Fscanln(in, &f); err != nil {
			break
		}
		delete(families, -f)
		if f > 1 {
			families[f] = struct{}{}
		}
	}
	for f := range families {
		f.terminate()
	}
	if len(families) > 0 {
		time.Sleep(patience / 2)
	}
	for f := range families {
		f.kill()
	}
	return nil
}
