package subprocess

import (
	"fmt"
	"os"
	"runtime"
)

const roleVariable = "CADDY_REACH_ROLE"

// Role is a job that this very binary does in a child process, so that there is
// no second program to install.
type Role string

// NewRole names a job. In a child started for it, NewRole runs main and exits.
// Call it where a package is initialised, after all that main needs.
func NewRole(name string, main func() error) Role {
	if os.Getenv(roleVariable) != name {
		return Role(name)
	}
	if err := main(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
	return ""
}

// Spec returns how to start a child in this role. It has no environment.
func (r Role) Spec() (Spec, error) {
	spec := Spec{
		Command: "/proc/self/exe", // still this program after an upgrade has replaced the file
		Args:    []string{"mcp", "(" + string(r) + ")"},
		Env:     []string{roleVariable + "=" + string(r)},
	}
	var err error
	if runtime.GOOS != "linux" {
		spec.Command, err = os.Executable()
	}
	return spec, err
}
