package faults

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const formType = "application/x-www-form-urlencoded"

// ownerGate starts the two-line config with the owner's passphrase, and these lines.
func ownerGate(t *testing.T, lines ...string) *harness.Caddy {
	t.Helper()
	return harness.Start(t, harness.Gate(harness.NewUpstream(t).Addr, append(lines, owner)...))
}

// tryRefresh replaces the grant's tokens if it gets new ones.
func tryRefresh(t *testing.T, g *harness.Grant) error {
	token, err := g.Config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: g.RefreshToken}).Token()
	if err == nil {
		g.Token = token
	}
	return err
}

func wantUnavailable(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); !ok || refusal.Response.StatusCode != http.StatusServiceUnavailable {
		t.Errorf("want HTTP 503, so that the client keeps its token; got %v", err)
	}
}

func TestKillDuringTokenWrites(t *testing.T) {
	t.Parallel()
	caddy := ownerGate(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	grants := make([]harness.Grant, 6)
	for i := range grants {
		grants[i] = caddy.SignIn(t, harness.Passphrase, "")
	}
	for len(grants) > 3 {
		revoked := grants[0]
		grants = grants[1:]
		var clients sync.WaitGroup
		var refreshes atomic.Int32
		for i := range grants {
			clients.Go(func() {
				for n := 0; n < 10_000 && tryRefresh(t, &grants[i]) == nil; n++ {
					refreshes.Add(1)
				}
			})
		}
		enough := 20 + random.Int32N(60)
		testenv.Eventually(t, "some refreshes", func() bool { return refreshes.Load() >= enough })
		caddy.Revoke(t, revoked)
		caddy.Kill()
		clients.Wait()

		caddy.Start(t) // which checks the file
		caddy.Client(revoked.AccessToken).List(t).WantStatus(t, http.StatusUnauthorized)
		for i, grant := range grants {
			// The answer to its last refresh may have been lost after the write.
			caddy.Client(grant.AccessToken).List(t).WantTools(t, "read_item")
			grants[i] = grant.Refresh(t)
		}
	}
}

// SQLite would fold the log of a crashed process into the file, were it opened for writing.
func TestStoreDamagedInACrashStopsTheStartAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	caddy := ownerGate(t)
	grant := caddy.SignIn(t, harness.Passphrase, "")
	caddy.Restart(t)
	grant = grant.Refresh(t)
	caddy.Kill()

	file := storeFile(caddy)
	content := func(name string) []byte {
		text, err := os.ReadFile(name)
		testenv.Must(t, err)
		return text
	}
	good, log := content(file), content(file+"-wal")
	damaged := append(bytes.Clone(good[:len(good)/2]), bytes.Repeat([]byte{0xA5}, len(good)/2)...)
	testenv.Must(t, os.WriteFile(file, damaged, 0o600))
	caddy.Launch(t, "run", "--config", caddy.Caddyfile())
	testenv.Eventually(t, "Caddy to refuse", caddy.Process.Exited)
	harness.WantText(t, caddy.Process.Output(), "store.db is damaged", "left as it is", "restore a backup")
	if len(log) == 0 || !bytes.Equal(content(file), damaged) || !bytes.Equal(content(file+"-wal"), log) {
		t.Fatal("the store or its log was changed")
	}

	testenv.Must(t, os.WriteFile(file, good, 0o600))
	caddy.Start(t)
	caddy.Client(grant.Refresh(t).AccessToken).List(t).WantTools(t, "read_item")
}

// valve passes TCP on to an address, and holds all bytes back while it is locked.
type valve struct {
	sync.RWMutex
	addr string
}

func newValve(t *testing.T, target string) *valve {
	v := &valve{addr: testenv.FreeAddr(t)}
	listener, err := net.Listen("tcp", v.addr)
	testenv.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go v.pass(near, far)
			go v.pass(far, near)
		}
	}()
	return v
}

func (v *valve) pass(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	buf := make([]byte, 4096)
	for {
		n, err := from.Read(buf)
		v.RLock()
		_, _ = to.Write(buf[:n]) // the other direction's read fails too
		v.RUnlock()
		if err != nil {
			return
		}
	}
}

// A database that stops refuses connections, as in TestReplicas. One behind a broken network says nothing.
func TestPostgresThatFallsSilent(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(testenv.StartPostgres(t).URL)
	testenv.Must(t, err)
	network := newValve(t, database.Host)
	database.Host = network.addr
	caddy := ownerGate(t, "store "+database.String())
	seen, unseen := caddy.SignIn(t, harness.Passphrase, ""), caddy.SignIn(t, harness.Passphrase, "")
	caddy.Client(seen.AccessToken).List(t).WantTools(t, "read_item")

	func() {
		network.Lock()
		defer network.Unlock()
		caddy.Client(seen.AccessToken).List(t).WantTools(t, "read_item")
		var refreshes sync.WaitGroup
		defer refreshes.Wait()
		for range 20 { // more than the pool has connections
			refreshes.Go(func() { wantUnavailable(t, tryRefresh(t, new(seen))) })
		}
		caddy.Client(unseen.AccessToken).List(t).WantStatus(t, http.StatusServiceUnavailable)
	}()

	testenv.Eventually(t, "the store's return", func() bool { return caddy.Client(unseen.AccessToken).List(t).Status == http.StatusOK })
	caddy.Client(seen.Refresh(t).AccessToken).List(t).WantTools(t, "read_item")
}
