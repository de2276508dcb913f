package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

const firstKey, secondKey = "the first key, long enough", "the second key, long enough"

func refused(t *testing.T, dsn, reason string, keys ...string) string {
	t.Helper()
	_, err := Inspect(t.Context(), dsn, keys)
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want an error with %q", err, reason)
	}
	return err.Error()
}

func testSealing(t *testing.T, dsn string, dbs []*DB) {
	const first, second = firstKey, secondKey
	ctx, secrets := t.Context(), make([]string, 8)
	race(t, 8, nil, func(i int) error {
		secrets[i] = string(must(dbs[i%4].Secret(ctx, "shared", fmt.Append(nil, "secret ", i))))
		return nil
	})
	same(t, strings.Join(secrets, ""), strings.Repeat(secrets[0], 8))
	is(t, dbs[0].SavePerson(ctx, Person{ID: "sealed"}, []byte("credential")), nil)

	for _, keys := range [][]string{{first}, {second, first}, {second}} {
		db := open(t, dsn, keys...)
		same(t, string(must(db.Secrets(ctx, "sha"))[0].Value), secrets[0])
		same(t, string(must(db.ClaimCredential(ctx, "sealed", 0))), "credential")
		same(t, count(t, db, `mcp_secrets WHERE sealed LIKE 'plain%'`)+count(t, db, `mcp_people WHERE sealed LIKE 'plain%'`), 0)
	}
	// A command that already has the next key writes under the one that the servers have.
	command := must(Inspect(ctx, dsn, []string{first, second}))
	is(t, command.Prepare(ctx), nil)
	is(t, command.AddSecret(ctx, "by a command", []byte("x")), nil)
	is(t, command.Close(), nil)
	open(t, dsn, second)

	refused(t, dsn, "store_key that the config does not have")
	refused(t, dsn, "store_key that the config does not have", first)
	refused(t, dsn, "at least 16", "short")
}

func TestDamagedFileIsRefusedAndLeftAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "store.db")
	is(t, open(t, file).Close(), nil)
	if runtime.GOOS != "windows" {
		same(t, must(os.Stat(file)).Mode().Perm(), 0o600)
	}
	good := must(os.ReadFile(file))
	for name, damaged := range map[string][]byte{
		"not a database": []byte("some notes that were saved here by mistake"),
		"one byte":       []byte("\n"),
		"cut short":      good[:len(good)/2],
		"overwritten":    bytes.Join([][]byte{good[:5*4096], bytes.Repeat([]byte{0xA5}, 4096), good[6*4096:]}, nil),
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "store.db")
			is(t, os.WriteFile(file, damaged, 0o600), nil)
			refused(t, file, file+" is damaged")
			same(t, bytes.Equal(must(os.ReadFile(file)), damaged), true)
		})
	}
}

func TestBadLocationsKeepPasswordsOutOfErrors(t *testing.T) {
	for dsn, reason := range map[string]string{
		"mysql://u:hunter2@127.0.0.1/x":                   "SQLite file or a postgres:// URL",
		"postgres://u:hunter2@127.0.0.1:notaport/x":       "cannot be read",
		"postgres://u:hunter2@" + testenv.FreeAddr(t):     "connect",
		"host=127.0.0.1 user=u password=hunter2 dbname=x": "SQLite file or a postgres:// URL",
	} {
		same(t, strings.Contains(refused(t, dsn, reason), "hunter2"), false)
	}
}
