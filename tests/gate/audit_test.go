package gate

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

func TestAuditLines(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, harness.OwnerLine, "ceiling write")
	grant := g.Caddy.SignIn(t, harness.Passphrase, "stage")
	g.Upstream.Handle("read_item", func(x *harness.Exchange) { x.Result(harness.TextResult("private result")) })
	g.Upstream.Handle("write_item", harness.AnswerStatus(504))

	g.Caddy.Client(grant.AccessToken).Call(t, "read_item", `{"x":"private argument"}`).WantResult(t)
	g.Call(t, "write_item", `{"x":"private argument"}`).WantToolError(t)
	g.Call(t, "delete_item", `{"x":"private argument"}`).WantToolError(t)
	g.In(harness.Sessions).Call(t, "two\nlines", `{}`)

	allowed := g.Caddy.AwaitEntry(t, harness.AuditLogger, "read_item")
	lost := g.Caddy.AwaitEntry(t, harness.AuditLogger, "write_item")
	refused := g.Caddy.AwaitEntry(t, harness.AuditLogger, "delete_item")
	harness.WantFields(t, allowed,
		harness.Entry{"who": "owner", "client": grant.Config.ClientID, "tool": "read_item", "ceiling": "stage", "attempts": "1"})
	harness.WantFields(t, lost, harness.Entry{"who": "key:ana", "ceiling": "write", "attempts": "1", "decision": allowed["decision"]})
	harness.WantFields(t, refused, harness.Entry{"who": "key:ana", "ceiling": "write", "attempts": "0"})
	if allowed["decision"] == refused["decision"] || allowed["outcome"] == lost["outcome"] || allowed["duration"] == "" {
		t.Errorf("the lines do not tell what happened:\n%v\n%v\n%v", allowed, lost, refused)
	}
	harness.WantFields(t, g.Caddy.AwaitEntry(t, harness.AuditLogger, "lines"), harness.Entry{"tool": "two\nlines"})
	harness.WantNoText(t, g.Caddy.Log(), "private argument", "private result", g.Token, grant.AccessToken, grant.RefreshToken)
}

// Caddy samples some logs. An audit log with gaps would be worthless.
func TestEveryCallHasOneAuditLine(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	harness.Together(t, 4, func(t *testing.T, _ int) {
		for range 75 {
			g.Call(t, "read_item", `{}`).WantResult(t)
		}
	})
	g.Caddy.Stop(t)
	if n := len(g.Caddy.Entries(harness.AuditLogger, "read_item")); n != 300 {
		t.Errorf("%d lines for 300 calls", n)
	}
}

// metric sums the module's series whose lines have all the given texts.
func metric(t *testing.T, caddy *harness.Caddy, texts ...string) (sum float64) {
	t.Helper()
	for line := range strings.Lines(caddy.Metrics(t)) {
		lacks := func(text string) bool { return !strings.Contains(line, text) }
		if strings.HasPrefix(line, "caddy_mcp_") && !slices.ContainsFunc(texts, lacks) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			testenv.Must(t, err)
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
	g := harness.KeyedGate(t, harness.OwnerLine)
	g.Caddy.SignIn(t, harness.Passphrase, "read")
	if metric(t, g.Caddy, "oauth") == 0 {
		t.Error("a sign-in is not counted")
	}

	g.Upstream.Handle("read_item", failFirst(g.Upstream, 1, harness.AnswerStatus(503)))
	g.Call(t, "read_item", `{}`).WantResult(t)
	for range 3 {
		g.Call(t, "delete_item", `{}`).WantToolError(t)
	}
	awaitMetric(t, g.Caddy, 1, "retries")
	awaitMetric(t, g.Caddy, 3, "_total", `level="delete"`)
	if metric(t, g.Caddy, "duration_seconds_count") == 0 {
		t.Error("no duration is recorded")
	}

	g.Upstream.Handle("GET", harness.HoldStream)
	stream := g.In(harness.Sessions).Send(t, http.MethodGet, "")
	awaitMetric(t, g.Caddy, 1, "streams")
	stream.Body.Close()
	awaitMetric(t, g.Caddy, 0, "streams")
}

func TestClientCannotCreateLabelValues(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "ceiling delete", "delete *")
	g.Call(t, "madeup", `{}`)
	g.Request(t, "madeup/method", `{}`)
	g.Request(t, "resources/madeup", `{}`)
	g.Post(t, `{"jsonrpc":"2.0","method":"notifications/madeup"}`)
	g.In("madeup").List(t)
	g.With("Origin", "http://madeup.test").List(t)
	g.At(g.URL + "/madeup").List(t)
	g.Do(t, "madeup", "")
	g.At(g.Caddy.URL+"/token").With("Content-Type", "application/x-www-form-urlencoded").Post(t, "grant_type=madeup&client_id=madeup")

	metrics := g.Caddy.Metrics(t)
	harness.WantText(t, metrics, "caddy_mcp_")
	harness.WantNoText(t, metrics, "madeup")
}

func TestTwoSitesShareTheMetricsAcrossAReload(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	second := "http://" + testenv.FreeAddr(t)
	first := harness.Gate(up.Addr, "sign_in off")
	caddyfile := first + strings.ReplaceAll(first, "{$URL}", second)
	caddy := harness.Start(t, caddyfile)
	caddy.Reload(t, caddyfile)

	caddy.Client("").Call(t, "delete_item", `{}`).WantToolError(t)
	caddy.Client("").At(second+"/mcp").Call(t, "delete_item", `{}`).WantToolError(t)
	awaitMetric(t, caddy, 2, "_total", `level="delete"`)
}
