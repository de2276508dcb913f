//go:build !linux && !darwin

package engine

// confine has nothing to add here to a VM with no I/O, in a process with no secrets.
func confine() error { return nil }
