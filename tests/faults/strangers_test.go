package faults

import (
	"bufio"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// strangersPeak caps a server that only strangers use. An idle one takes about half.
const strangersPeak = 192 << 20

func registration(padding string) string {
	return `{"redirect_uris":["` + harness.Callback + padding + `"]}`
}

func openStore(t *testing.T, caddy *harness.Caddy) *sql.DB {
	return harness.OpenDatabase(t, "sqlite", storeFile(caddy)+"?_pragma=busy_timeout(60000)")
}

func rows(t *testing.T, db *sql.DB, from string) (n int) {
	t.Helper()
	testenv.Must(t, db.QueryRow(`SELECT count(*) FROM `+from).Scan(&n))
	return n
}

func wantRows(t *testing.T, db *sql.DB, from string, want int) {
	t.Helper()
	if got := rows(t, db, from); got != want {
		t.Errorf("got %d rows in %s, want %d", got, from, want)
	}
}

// wantNothingKept fails if send leaves more than 2 MiB behind. It must send well over that.
func wantNothingKept(t *testing.T, caddy *harness.Caddy, send func()) {
	t.Helper()
	before := caddy.Usage(t)
	send()
	if after := caddy.Usage(t); after.Heap > before.Heap+2<<20 {
		t.Errorf("it went from %s to %s", before, after)
	}
	caddy.WantPeakUnder(t, strangersPeak)
}

func TestJunkCredentialsLeaveNothing(t *testing.T) {
	t.Parallel()
	caddy := ownerGate(t)
	grant := caddy.SignIn(t, harness.Passphrase, "")
	db := openStore(t, caddy)
	const tables = `(SELECT 1 FROM mcp_records UNION ALL SELECT 1 FROM mcp_tokens
		UNION ALL SELECT 1 FROM mcp_grants UNION ALL SELECT 1 FROM mcp_changes)`
	stored := rows(t, db, tables)
	parts := strings.Split(grant.AccessToken, ".")
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	token := harness.Client{URL: caddy.URL + "/token"}.With("Content-Type", formType)
	wantNothingKept(t, caddy, func() {
		for range 400 {
			junk := strings.Repeat(rand.Text(), 400)
			unknownKey := encode(`{"alg":"ES256","typ":"at+jwt","kid":"`+junk+`"}`) + "." + parts[1] + "." + parts[2]
			for _, bearer := range []string{junk, "mcpkey_" + junk, unknownKey} {
				caddy.Client(bearer).List(t).WantStatus(t, http.StatusUnauthorized)
			}
			token.Post(t, "grant_type=refresh_token&refresh_token="+junk+"&client_id="+grant.Config.ClientID).
				WantStatus(t, http.StatusBadRequest)
			token.Post(t, "grant_type=authorization_code&code=x&client_id="+junk).WantStatus(t, http.StatusUnauthorized)
		}
	})
	wantRows(t, db, tables, stored)
	caddy.Client(grant.AccessToken).List(t).WantTools(t, "read_item")
}

// copyRecord makes n copies of the latest stranger's record of a kind, which is
// far quicker than n requests. source is an SQL expression over the copy's number, i.
func copyRecord(t *testing.T, db *sql.DB, kind, source string, n int) {
	_, err := db.Exec(`WITH RECURSIVE copies(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM copies WHERE i < $1)
		INSERT INTO mcp_records SELECT kind, id || i, `+source+`, '{}', expires_at - 60000 FROM copies,
		(SELECT * FROM mcp_records WHERE kind = $2 AND source <> '' ORDER BY expires_at DESC LIMIT 1)`, n, kind)
	testenv.Must(t, err)
}

func TestWhatStrangersCanStoreIsBounded(t *testing.T) {
	t.Parallel()
	caddy := ownerGate(t)
	grant := caddy.SignIn(t, harness.Passphrase, "")
	db := openStore(t, caddy)
	// GitHub is never asked: a sign-in begins with a redirect, which nobody follows.
	caddy.Reload(t, harness.Gate(harness.NewUpstream(t).Addr, owner, "sign_in github id {env.PASSPHRASE}", "allow anyone"))
	for kind, tc := range map[string]struct {
		perAddress, total int
		send              func()
	}{
		"client": {2000, 10_000, func() {
			harness.Client{URL: caddy.URL + "/register"}.Post(t, registration(strings.Repeat("x", 1000))).WantStatus(t, http.StatusCreated)
		}},
		"sign-in": {200, 2000, func() {
			harness.Client{URL: caddy.URL + "/account/sign-in"}.With("Content-Type", formType).
				Post(t, url.Values{"provider": {"https://github.com"}, "next": {"/account"}}.Encode()).WantStatus(t, http.StatusSeeOther)
		}},
	} {
		strangers := `mcp_records WHERE source <> '' AND kind = '` + kind + `'`
		flood := func() {
			for range 20 {
				tc.send()
			}
		}
		tc.send()
		copyRecord(t, db, kind, "source", tc.perAddress-5)
		flood()
		wantRows(t, db, strangers, tc.perAddress)
		copyRecord(t, db, kind, "'address ' || i", tc.total-tc.perAddress+50)
		flood()
		wantRows(t, db, strangers, tc.total)
	}

	// A sign-in that is left at its first page holds nothing.
	stored := rows(t, db, "mcp_records")
	verifier := oauth2.S256ChallengeOption(oauth2.GenerateVerifier())
	wantNothingKept(t, caddy, func() {
		for range 400 {
			harness.Client{URL: grant.Config.AuthCodeURL(strings.Repeat(rand.Text(), 500), verifier)}.Do(t, http.MethodGet, "").
				WantStatus(t, http.StatusOK)
		}
	})
	wantRows(t, db, "mcp_records", stored)
	wantRows(t, db, "mcp_grants", 1)
	caddy.Client(grant.Refresh(t).AccessToken).List(t).WantTools(t, "read_item")
}

// post begins a request, and leaves its body to send. It returns the answer's
// status and text, or why none came.
func post(t *testing.T, caddy *harness.Caddy, path, framing string, send func(io.Writer) error) string {
	conn, err := net.Dial("tcp", caddy.Addr)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\n%s\r\n\r\n", path, caddy.Addr, formType, framing)
	go func() {
		for t.Context().Err() == nil && send(conn) == nil {
			time.Sleep(time.Second) // a slow sender, which only the server's real clock cuts off
		}
	}()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return resp.Status + " " + string(body)
}

// At a byte each second, these bodies would take 18 hours.
func TestSlowBodiesOfStrangersAreCutOff(t *testing.T) {
	t.Parallel()
	testenv.Slow(t, "it waits for the deadlines of slow bodies")
	caddy := ownerGate(t)
	grant := caddy.SignIn(t, harness.Passphrase, "")
	before := caddy.Usage(t)
	var senders sync.WaitGroup
	for path, want := range map[string]string{
		"/token": "15s", "/register": "15s", "/revoke": "15s", "/account/sign-in": "400", "/authorize": "400",
		// These bodies are never read into memory, and Caddy's own deadline ends them.
		"/mcp": "", "/elsewhere": "", "/jwks.json": "",
	} {
		var report sync.Once
		for range 25 {
			senders.Go(func() {
				got := post(t, caddy, path, "Content-Length: 65000", func(w io.Writer) error {
					_, err := io.WriteString(w, "x")
					return err
				})
				if !strings.Contains(got, want) || strings.Contains(got, "i/o timeout") {
					report.Do(func() { t.Errorf("%s: want %q, got %.200s", path, want, got) })
				}
			})
		}
	}
	defer senders.Wait()
	caddy.Client(grant.Refresh(t).AccessToken).List(t).WantTools(t, "read_item")
	senders.Wait()
	testenv.Eventually(t, "the connections' end", func() bool { return caddy.Usage(t).Files <= before.Files+spareFiles })
	caddy.WantPeakUnder(t, strangersPeak)
}

func TestOAuthBodyLimit(t *testing.T) {
	t.Parallel()
	const limit = 64 << 10
	caddy := ownerGate(t)
	grant := caddy.SignIn(t, harness.Passphrase, "")
	register := registration("")
	form := "grant_type=refresh_token&client_id=" + grant.Config.ClientID + "&refresh_token=" + grant.RefreshToken + "&x="
	harness.Client{URL: caddy.URL + "/register"}.Post(t, register+strings.Repeat(" ", limit-len(register))).
		WantStatus(t, http.StatusCreated)
	harness.Client{URL: caddy.URL + "/token"}.With("Content-Type", formType).Post(t, form+strings.Repeat("x", limit-len(form))).
		WantStatus(t, http.StatusOK)

	// Neither body ever ends, so the answer cannot have waited for it.
	for _, path := range []string{"/token", "/register", "/revoke", "/authorize", "/account/sign-in"} {
		harness.WantText(t, post(t, caddy, path, "Content-Length: 10000000000", func(io.Writer) error { return io.EOF }), "413", "64 KiB")
		harness.WantText(t, post(t, caddy, path, "Transfer-Encoding: chunked", func(w io.Writer) error {
			fmt.Fprintf(w, "%x\r\n%s", 10_000_000_000, strings.Repeat("x", limit+1))
			return io.EOF
		}), "413", "64 KiB")
	}
	caddy.WantPeakUnder(t, strangersPeak)
}
