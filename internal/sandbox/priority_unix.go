//go:build unix

package sandbox

import "syscall"

// lowerPriority covers every thread, since a child leads a process group of its own.
func lowerPriority(pid int) { _ = syscall.Setpriority(syscall.PRIO_PGRP, pid, 5) }
