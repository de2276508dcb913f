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

// confine limits this process, so that a script that broke out of its VM would gain little.
func confine() error {
	// When memory is short, the kernel should kill this process before Caddy. This may fail, as /proc may be absent.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	var skipped, dataPages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &skipped, &skipped, &skipped, &skipped, &skipped, &dataPages)
	dataSize := dataPages * uint64(os.Getpagesize()) //nolint:gosec // a page's size is positive

	return errors.Join(
		lower(syscall.RLIMIT_DATA, dataSize+maxGrowth),
		// With no rule, everything is denied that the kernel's Landlock can deny.
		landlock.V11.BestEffort().Restrict(),
		forbidFiles(),
	)
}
