package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/caddy-reach/caddy-reach/internal/platform/subprocess"
)

// prober confines itself as a worker does, and reports what it then can do in its own folder.
var prober = subprocess.NewRole("prober", func() error {
	if err := confine(); err != nil {
		return err
	}
	_, read := os.ReadFile("secret")
	_, socket := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM, 0)
	_, memory := syscall.Mmap(-1, 0, 2*maxGrowth-1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	// Removing takes no descriptor, so only Landlock stops it.
	fmt.Print(read != nil, socket != nil, memory != nil, errors.Is(syscall.Unlink("secret"), syscall.EACCES))
	return nil
})

func TestAWorkerIsConfined(t *testing.T) {
	spec, err := prober.Spec()
	spec.Dir = t.TempDir()
	if err = errors.Join(err, os.WriteFile(spec.Dir+"/secret", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	p, err := subprocess.Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stdout.Close()
	version, err := ll.LandlockGetABIVersion()
	t.Logf("Landlock: version %d, %v", version, err)
	want := fmt.Sprint(true, true, true, err == nil)
	if got, _ := io.ReadAll(p.Stdout); string(got) != want {
		t.Errorf("refused to read, connect, allocate, remove: got %s, want %s; it %s: %s", got, want, p.Exit(), p.Stderr())
	}
}
