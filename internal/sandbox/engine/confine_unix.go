//go:build linux || darwin

package engine

import (
	"errors"
	"syscall"
	"time"
)

// forbidFiles leaves the process unable to open a file or a socket, or to dump its memory.
func forbidFiles() error {
	time.Sleep(time.Nanosecond) // the first timer opens the descriptors that Go itself needs
	return errors.Join(lower(syscall.RLIMIT_CORE, 0), lower(syscall.RLIMIT_NOFILE, 0))
}

func lower(resource int, to uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	to = min(to, limit.Cur)
	return syscall.Setrlimit(resource, &syscall.Rlimit{Cur: to, Max: to})
}
