package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Postgres is a throwaway PostgreSQL server on loopback.
type Postgres struct {
	// URL names an empty database. It needs no password.
	URL string

	bin, dir, addr string
	process        *Process
}

// StartPostgres starts a server that lasts until the test ends.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb := find(t, "install PostgreSQL", append([]string{"initdb"}, debian...)...)

	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // another user cannot enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	pg := &Postgres{bin: filepath.Dir(initdb), dir: dir, addr: FreeAddr(t)}
	pg.URL = "postgres://postgres@" + pg.addr + "/postgres?sslmode=disable"

	options := []string{"--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"}
	Run(t, pg.command(t, "initdb", options...))
	pg.Start(t)
	return pg
}

// Start starts the server again after [Postgres.Stop], with its data and address.
func (pg *Postgres) Start(t testing.TB) {
	t.Helper()
	host, port, _ := net.SplitHostPort(pg.addr)
	p := Start(t, pg.command(t, "postgres", "-h", host, "-p", port, "-k", "", "-F", "-c", "lc_messages=C"))
	t.Cleanup(func() { p.Stop(t) }) // a kill would leave its shared memory behind
	p.Await(t, "PostgreSQL", func() bool { return strings.Contains(p.Output(), "ready to accept connections") })
	pg.process = p
}

// Stop shuts the server down, cutting its connections.
func (pg *Postgres) Stop(t testing.TB) {
	t.Helper()
	pg.process.Stop(t)
}

func (pg *Postgres) command(t testing.TB, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(filepath.Join(pg.bin, program), append([]string{"-D", "data"}, args...)...)
	cmd.Dir = pg.dir
	if err := dropRoot(cmd); err != nil { // PostgreSQL refuses to run as root
		t.Fatal(err)
	}
	return cmd
}
