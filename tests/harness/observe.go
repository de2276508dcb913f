package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

// Log returns all that the server has written, over all its runs.
func (c *Caddy) Log() string {
	if c.Process == nil {
		return ""
	}
	return c.earlierLog + c.Process.Output()
}

// Entry is one line of the log, with each field as text.
type Entry map[string]string

// Entries returns the log's lines that contain all of the given texts.
func (c *Caddy) Entries(texts ...string) []Entry {
	var entries []Entry
	for line := range strings.Lines(c.Log()) {
		var fields map[string]any
		if !containsAll(line, texts) || json.Unmarshal([]byte(line), &fields) != nil {
			continue
		}
		entry := Entry{}
		for name, value := range fields {
			entry[name] = fmt.Sprint(value)
		}
		entries = append(entries, entry)
	}
	return entries
}

// AwaitEntry waits for a line that contains all of the given texts, and returns the last.
func (c *Caddy) AwaitEntry(t testing.TB, texts ...string) Entry {
	t.Helper()
	var found []Entry
	c.Process.Await(t, fmt.Sprintf("a log line with %q", texts), func() bool {
		found = c.Entries(texts...)
		return len(found) > 0
	})
	return found[len(found)-1]
}

// Metrics returns the server's metrics in Prometheus's text format.
func (c *Caddy) Metrics(t testing.TB) string {
	t.Helper()
	return Client{URL: c.Admin + "/metrics"}.With("Accept", "text/plain").Do(t, http.MethodGet, "").WantStatus(t, http.StatusOK).Body
}

// OwnerPassphrase returns the passphrase that the server made for itself. It
// finds it as the owner would: in the file that the log names.
func (c *Caddy) OwnerPassphrase(t testing.TB) string {
	t.Helper()
	c.AwaitEntry(t, "passphrase")
	for _, entry := range c.Entries("passphrase") {
		for _, value := range entry {
			if filepath.IsAbs(value) {
				text, err := os.ReadFile(value)
				testenv.Must(t, err)
				return strings.TrimSpace(string(text))
			}
		}
	}
	t.Fatal("the log names no passphrase file")
	return ""
}

func containsAll(s string, texts []string) bool {
	for _, text := range texts {
		if !strings.Contains(s, text) {
			return false
		}
	}
	return true
}

// WantText fails the test unless got contains all of the given texts.
func WantText(t testing.TB, got string, texts ...string) {
	t.Helper()
	if !containsAll(got, texts) {
		t.Errorf("want all of %q in:\n%.3000s", texts, got)
	}
}

// WantNoText fails the test if got contains any of the given texts.
func WantNoText(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if at := strings.Index(got, text); at >= 0 {
			t.Errorf("want no %q in:\n%.1000s", text, got[max(0, at-500):])
		}
	}
}

// AuditLogger is a text that only the audit log's lines contain.
const AuditLogger = `"logger":"http.handlers.mcp.audit"`

// WantFields checks that a log entry has the fields of want. It may have others too.
func WantFields(t *testing.T, got, want Entry) {
	t.Helper()
	for name, value := range want {
		if got[name] != value {
			t.Errorf("%s is %q, want %q, in %v", name, got[name], value, got)
		}
	}
}

// AwaitText waits until a program has printed text.
func AwaitText(t *testing.T, program *testenv.Process, text string) {
	t.Helper()
	program.Await(t, text, func() bool { return strings.Contains(program.Output(), text) })
}
