package faults

import (
	"net/http"
	"net/url"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// A limit on the size of the server's files stands for the disk. Like a full
// disk, it lets a write begin and cuts it short.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	caddy := ownerGate(t)
	grant, other := caddy.SignIn(t, harness.Passphrase, ""), caddy.SignIn(t, harness.Passphrase, "")
	var usual unix.Rlimit
	testenv.Must(t, unix.Prlimit(caddy.Process.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	leave := func(room int64) {
		log, err := os.Stat(storeFile(caddy) + "-wal")
		testenv.Must(t, err)
		testenv.Must(t,
			unix.Prlimit(caddy.Process.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(log.Size() + room), Max: usual.Max}, nil))
	}
	fill := func() {
		leave(100_001)
		var err error
		for n := 0; n < 100 && err == nil; n++ {
			err = tryRefresh(t, &grant)
		}
		wantUnavailable(t, err)
	}

	fill()
	client := caddy.Client(grant.AccessToken)
	client.Call(t, "read_item", `{}`).WantResult(t)
	client.Call(t, "write_item", `{}`).WantToolError(t, "ceiling")
	caddy.AwaitEntry(t, "cannot answer an OAuth request", "disk")
	testenv.Must(t, unix.Prlimit(caddy.Process.PID(), unix.RLIMIT_FSIZE, &usual, nil))
	grant = grant.Refresh(t)

	// What could not be stored is not reported as done.
	fill()
	leave(-100_000)
	harness.Client{URL: caddy.URL + "/register"}.Post(t, registration("")).WantStatus(t, http.StatusServiceUnavailable)
	harness.Client{URL: caddy.URL + "/revoke"}.With("Content-Type", formType).
		Post(t, url.Values{"token": {other.RefreshToken}, "client_id": {other.Config.ClientID}}.Encode()).
		WantStatus(t, http.StatusServiceUnavailable)

	// The log now ends in half a transaction.
	caddy.Kill()
	caddy.Start(t)
	client.Token = grant.AccessToken
	client.List(t).WantTools(t, "read_item")
	grant.Refresh(t)
	other.Refresh(t)
}
