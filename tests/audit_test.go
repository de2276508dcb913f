package tests

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const auditLogger = `"logger":"http.handlers.mcp.audit"`

func wantFields(t *testing.T, got, want harness.Entry) {
	t.Helper()
	for name, value := range want {
		if got[name] != value {
			t.Errorf("%s is %q, want %q, in %v", name, got[name], value, got)
		}
	}
}

func TestAuditLines(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, ownerLine, "ceiling write")
	grant := g.caddy.SignIn(t, harness.Passphrase, "stage")
	g.up.Handle("read_item", func(x *harness.Exchange) { x.Result(harness.TextResult("private result")) })
	g.up.Handle("write_item", answerStatus(504))

	g.caddy.Client(grant.AccessToken).Call(t, "read_item", `{"x":"private argument"}`).WantResult(t)
	g.Call(t, "write_item", `{"x":"private argument"}`).WantToolError(t)
	g.Call(t, "delete_item", `{"x":"private argument"}`).WantToolError(t)
	g.In(harness.Sessions).Call(t, "two\nlines", `{}`)

	allowed, lost, refused := g.caddy.AwaitEntry(t, auditLogger, "read_item"), g.caddy.AwaitEntry(t, auditLogger, "write_item"), g.caddy.AwaitEntry(t, auditLogger, "delete_item")
	wantFields(t, allowed, harness.Entry{"who": "owner", "client": grant.Config.ClientID, "tool": "read_item", "ceiling": "stage", "attempts": "1"})
	wantFields(t, lost, harness.Entry{"who": "key:ana", "ceiling": "write", "attempts": "1", "decision": allowed["decision"]})
	wantFields(t, refused, harness.Entry{"who": "key:ana", "ceiling": "write", "attempts": "0"})
	if allowed["decision"] == refused["decision"] || allowed["outcome"] == lost["outcome"] || allowed["duration"] == "" {
		t.Errorf("the lines do not tell what happened:\n%v\n%v\n%v", allowed, lost, refused)
	}
	wantFields(t, g.caddy.AwaitEntry(t, auditLogger, "lines"), harness.Entry{"tool": "two\nlines"})
	harness.WantNoText(t, g.caddy.Log(), "private argument", "private result", g.Token, grant.AccessToken, grant.RefreshToken)
}

// Caddy samples some logs. An audit log with gaps would be worthless.
func TestEveryCallHasOneAuditLine(t *testing.T) {
	t.Parallel()
	g := openGate(t)
	together(t, 4, func(t *testing.T, _ int) {
		for range 75 {
			g.Call(t, "read_item", `{}`).WantResult(t)
		}
	})
	g.caddy.Stop(t)
	if n := len(g.caddy.Entries(auditLogger, "read_item")); n != 300 {
		t.Errorf("%d lines for 300 calls", n)
	}
}

// metric sums the module's series whose lines have all the given texts.
func metric(t *testing.T, caddy *harness.Caddy, texts ...string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(caddy.Metrics(t)) {
		if strings.HasPrefix(line, "caddy_mcp_") && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			must(t, err)
			sum += value
		}
	}
	return sum
}

func awaitMetric(t *testing.T, caddy *harness.Caddy, want float64, texts ...string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("%q to be %v", texts, want), func() bool { return metric(t, caddy, texts...) == want })
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, ownerLine)
	g.caddy.SignIn(t, harness.Passphrase, "read")
	if metric(t, g.caddy, "oauth") == 0 {
		t.Error("a sign-in is not counted")
	}

	g.up.Handle("read_item", failFirst(g.up, 1, answerStatus(503)))
	g.Call(t, "read_item", `{}`).WantResult(t)
	for range 3 {
		g.Call(t, "delete_item", `{}`).WantToolError(t)
	}
	awaitMetric(t, g.caddy, 1, "retries")
	awaitMetric(t, g.caddy, 3, "_total", `level="delete"`)
	if metric(t, g.caddy, "duration_seconds_count") == 0 {
		t.Error("no duration is recorded")
	}

	g.up.Handle("GET", holdStream)
	stream := g.In(harness.Sessions).Send(t, http.MethodGet, "")
	awaitMetric(t, g.caddy, 1, "streams")
	stream.Body.Close()
	awaitMetric(t, g.caddy, 0, "streams")
}

func TestClientCannotCreateLabelValues(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, "ceiling delete", "delete *")
	g.Call(t, "madeup", `{}`)
	g.Request(t, "madeup/method", `{}`)
	g.Request(t, "resources/madeup", `{}`)
	g.Post(t, `{"jsonrpc":"2.0","method":"notifications/madeup"}`)
	g.In("madeup").List(t)
	g.With("Origin", "http://madeup.test").List(t)
	g.At(g.URL + "/madeup").List(t)
	g.Do(t, "madeup", "")
	g.At(g.caddy.URL+"/token").With("Content-Type", "application/x-www-form-urlencoded").Post(t, "grant_type=madeup&client_id=madeup")

	metrics := g.caddy.Metrics(t)
	harness.WantText(t, metrics, "caddy_mcp_")
	harness.WantNoText(t, metrics, "madeup")
}

func TestTwoSitesShareTheMetricsAcrossAReload(t *testing.T) {
	t.Parallel()
	up, second := harness.NewUpstream(t), "http://"+testenv.FreeAddr(t)
	first := harness.Gate(up.Addr, "sign_in off")
	caddyfile := first + strings.ReplaceAll(first, "{$URL}", second)
	caddy := harness.Start(t, caddyfile)
	caddy.Reload(t, caddyfile)

	caddy.Client("").Call(t, "delete_item", `{}`).WantToolError(t)
	caddy.Client("").At(second+"/mcp").Call(t, "delete_item", `{}`).WantToolError(t)
	awaitMetric(t, caddy, 2, "_total", `level="delete"`)
}
