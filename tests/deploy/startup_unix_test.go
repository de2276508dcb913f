//go:build unix

package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// breakStore leaves a store that passes every check of a load, and fails when
// a gate starts on it. It returns the repair.
func breakStore(t *testing.T, caddy *harness.Caddy) (repair func()) {
	t.Helper()
	caddy.Configure(t, harness.Gate(testenv.FreeAddr(t)))
	caddy.Key(t, "ci", "read") // makes the store
	db := harness.OpenDatabase(t, "sqlite", filepath.Join(caddy.Dir, "data", "caddy", "mcp", "store.db")+"?_pragma=busy_timeout(10000)")
	_, err := db.ExecContext(t.Context(), `DELETE FROM mcp_secrets;
		CREATE TRIGGER full BEFORE INSERT ON mcp_secrets BEGIN SELECT RAISE(ABORT, 'the disk is full'); END`)
	testenv.Must(t, err)
	return func() {
		_, err := db.ExecContext(t.Context(), `DROP TRIGGER full`)
		testenv.Must(t, err)
	}
}

func TestCommandsExitIfTheGateCannotStart(t *testing.T) {
	t.Parallel()
	s := newSidecar(t, "REACH_UPSTREAM=http://"+testenv.FreeAddr(t))
	breakStore(t, s.Caddy)
	for _, args := range [][]string{
		{"mcp", "sidecar"},
		{"mcp", "serve", "--listen", s.Addr, "--to", "http://" + testenv.FreeAddr(t)},
	} {
		s.Launch(t, args...)
		s.Process.Await(t, "an exit", func() bool {
			return s.Process.Exited() || strings.Contains(s.Process.Output(), "is up")
		})
		harness.WantNoText(t, s.Process.Output(), "is up")
		harness.WantText(t, s.Process.Output(), "Error: the gate cannot start", "the disk is full")
	}
}

func TestSidecarIsNotReadyUntilItsGateStarts(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	s := bareSidecar(t)
	repair := breakStore(t, s.Caddy)
	s.Configure(t, harness.Gate(up.Addr, "store "+filepath.Join(s.Dir, "first.db")))
	s.Env = append(s.Env, "REACH_CONFIG="+s.Caddyfile())
	s.start(t)

	s.Configure(t, harness.Gate(up.Addr))
	s.signal(t, syscall.SIGUSR1)
	harness.AwaitText(t, s.Process, "the gate cannot start")
	s.Client("").List(t).WantStatus(t, http.StatusServiceUnavailable)
	harness.WantText(t, s.probe(t, "/readyz").WantStatus(t, http.StatusServiceUnavailable).Body, "cannot start")

	repair()
	harness.AwaitText(t, s.Process, "the gate has started")
	s.probe(t, "/readyz").WantStatus(t, http.StatusOK)
	s.Client("").List(t).WantStatus(t, http.StatusUnauthorized)
}

func TestReloadWhileTheStoreIsDownKeepsTheRunningGate(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	postgres := testenv.StartPostgres(t)
	caddy := harness.Start(t, harness.Gate(up.Addr, "sign_in off", "store "+postgres.URL))
	caddy.Client("").List(t).WantTools(t, "read_item")
	postgres.Stop(t)
	_, err := caddy.Run("reload", "--force", "--config", caddy.Caddyfile())
	harness.WantText(t, fmt.Sprint(err), "the store")
	caddy.Client("").List(t).WantTools(t, "read_item")
}
