package gate

import (
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestArgumentRules(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t,
		"read delete_item when `args.action in [\"get\", \"list\"]`",
		"write read_* when `has(args.save) && args.save`",
		"deny *_item when `args.?namespace.orValue(\"\") == \"prod\" && user.id != \"key:sre\"`")
	list := g.List(t).WantTools(t, "read_item", "delete_item")
	if hint := list.Result.Tools[0].Annotations.ReadOnlyHint; string(hint) != "false" {
		t.Error("a tool that some arguments make a write is not listed as one")
	}
	g.Call(t, "delete_item", `{"action":"purge"}`).WantToolError(t, "level delete")
	g.Call(t, "delete_item", `{"action":"get","ACTION":"purge"}`).WantToolError(t, "ambiguous")
	g.Call(t, "read_item", `{"save":"yes"}`).WantToolError(t, "level write", "cannot be evaluated")
	g.Call(t, "read_item", `{"namespace":"prod"}`).WantToolError(t, "denied")
	g.Upstream.WantRequests(t, "tools/call", 0)

	g.Call(t, "delete_item", `{"action":"get"}`).WantResult(t)
	g.Caddy.Client(g.Caddy.Key(t, "sre", "read")).Call(t, "read_item", `{"namespace":"prod"}`).WantResult(t)
	g.Caddy.AwaitEntry(t, harness.AuditLogger, "delete_item", `"level":"read"`, "allowed")
}

func TestRetriesAndConfirmationFollowTheCallsLevel(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling delete", "confirm delete", "read delete_item when `args.dry`", "write read_item when `args.save`")
	g.Upstream.Handle("tools/call", harness.AnswerStatus(http.StatusBadGateway))
	g.Call(t, "read_item", `{"save":true}`).WantToolError(t, "may have been carried out")
	g.Upstream.WantRequests(t, "read_item", 1)
	g.Call(t, "delete_item", `{"dry":false}`).WantToolError(t, "approval")
	g.Call(t, "delete_item", `{"dry":true}`).WantStatus(t, http.StatusBadGateway)
	g.Upstream.WantRequests(t, "delete_item", 3)
}

func TestRateLimit(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write", "rate_limit 3 1h write", "rate_limit 5 1h")
	ana := g.As("ana")
	var passed atomic.Int32
	harness.Together(t, 20, func(t *testing.T, _ int) {
		if !ana.Call(t, "write_item", `{}`).Result.IsError {
			passed.Add(1)
		}
	})
	g.Upstream.WantRequests(t, "write_item", 3)
	if passed.Load() != 3 {
		t.Errorf("%d calls passed", passed.Load())
	}
	refusal := ana.Call(t, "write_item", `{}`).WantToolError(t, "3 calls in 1h", "write", "othing was sent")
	if !regexp.MustCompile(`Try again in 3\d{3} seconds`).MatchString(refusal.Text()) {
		t.Errorf("no time to try again: %s", refusal.Text())
	}
	ana.Call(t, "delete_item", `{}`).WantToolError(t, "ceiling") // refused calls do not count
	ana.Call(t, "read_item", `{}`).WantResult(t)
	ana.Call(t, "stage_item", `{}`).WantResult(t)
	ana.Call(t, "read_item", `{}`).WantToolError(t, "5 calls")
	ana.List(t).WantStatus(t, http.StatusOK)
	g.As("bo").Call(t, "write_item", `{}`).WantResult(t)
	g.Caddy.AwaitEntry(t, harness.AuditLogger, "rate_limited")
}

func TestRateLimitEndsWithItsWindow(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "rate_limit 1 1s")
	refused := func() bool { return g.Call(t, "read_item", `{}`).Result.IsError }
	testenv.Eventually(t, "a refusal", refused)
	testenv.Eventually(t, "the window's end", func() bool { return !refused() })
}

func TestMistakeInAChecksLine(t *testing.T) {
	t.Parallel()
	caddy := harness.New(t)
	for line, want := range map[string]string{
		`read x when args.a == "b"`:          "backticks",
		"read x when `args.a ==`":            "Syntax error",
		"deny method:prompts/* when `true`":  "has no arguments",
		"confirm activate":                   "no approval lets",
		"confirm write browser\nsign_in off": "sign_in is off",
		"rate_limit 0 1m":                    "rate_limit 30 1m write",
		"rate_limit 10 60":                   "rate_limit 30 1m write",
		"admin ana":                          "names no caller",
	} {
		caddy.Configure(t, harness.Gate("127.0.0.1:1", line))
		if _, err := caddy.Run("adapt", "--config", caddy.Caddyfile()); err == nil {
			t.Errorf("%s was taken", line)
		} else {
			harness.WantText(t, err.Error(), want, "Caddyfile:")
		}
	}
}
