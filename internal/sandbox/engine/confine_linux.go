package engine

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
)

// maxGrowth is room for the VM, the largest document and Go's own heap. The
// engine stops a script long before; this stops an engine that has gone wrong.
const maxGrowth = 1 << 30

// confine takes from this process what an engine that a script has broken out of could use.
func confine() error {
	// Best effort, as /proc may be absent: when memory is short, this goes before Caddy.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	var skipped, dataPages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &skipped, &skipped, &skipped, &skipped, &skipped, &dataPages)
	return errors.Join(
		lower(syscall.RLIMIT_DATA, dataPages*uint64(os.Getpagesize())+maxGrowth), //nolint:gosec // a page's size is positive
		// With no rule, everything is denied that the kernel's Landlock can deny.
		landlock.V11.BestEffort().Restrict(),
		forbidFiles(),
	)
}
