package signin

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestSDKClientsAtTheHelpdesk(t *testing.T) {
	t.Parallel()
	for _, sdk := range harness.SDKs {
		for _, version := range sdk.Versions {
			t.Run(sdk.Name+" "+version, func(t *testing.T) {
				t.Parallel()
				caddy := harness.Start(t, harness.Gate(harness.Helpdesk(t), harness.OwnerLine, "group tickets {\nceiling stage\n}"))
				got := sdk.Run(t, harness.Visit{
					URL: caddy.URL + "/mcp", Version: version, Passphrase: harness.Passphrase,
					Allowed: "get_ticket", Arguments: `{"id":2}`, Refused: "delete_ticket",
				})

				if want := []string{
					"draft_reply", "get_ticket", "list_macros", "list_tickets",
				}; got.Version != version || !slices.Equal(got.Tools, want) {
					t.Errorf("want %s and %q, got %+v", version, want, got)
				}
				harness.WantText(t, got.Refusal, "delete", "stage", "tickets")
				harness.WantText(t, got.Result, "Charged twice") // so the ticket is still there
			})
		}
	}
}

// That server has sessions only, so a newer client has to fall back through the gate.
func TestTwoLineConfigInFrontOfServerEverything(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, harness.Gate(harness.ServerEverything(t, "streamableHttp")))
	for _, sdk := range harness.SDKs {
		t.Run(sdk.Name, func(t *testing.T) {
			got := sdk.Run(t, harness.Visit{
				URL: caddy.URL + "/mcp", Version: slices.Max(sdk.Versions), Passphrase: caddy.OwnerPassphrase(t),
				Allowed: "echo", Arguments: `{"message":"hello"}`, Refused: "toggle-simulated-logging",
			})
			tools := strings.Join(got.Tools, " ")
			harness.WantText(t, tools, "echo", "get-sum", "get-tiny-image")
			harness.WantNoText(t, tools, "toggle-", "gzip-", "simulate-")
			harness.WantText(t, got.Result, "hello")
			harness.WantText(t, got.Refusal, "write", "read", "othing was sent")
		})
	}
}

func TestUpstreamWithRebindingProtection(t *testing.T) {
	t.Parallel()
	helpdesk := harness.Helpdesk(t)
	harness.Client{URL: "http://" + helpdesk + "/mcp"}.With("Host", "mcp.example.test").List(t).WantStatus(t, http.StatusForbidden)

	caddy := harness.Start(t, "http://mcp.example.test:{$PORT} {\nmcp https://mcp.example.test\nreverse_proxy "+helpdesk+"\n}")
	client := caddy.Client(caddy.Key(t, "ana", "read")).With("Host", "mcp.example.test").With("Origin", "https://mcp.example.test")
	client.Call(t, "get_ticket", `{"id":1}`).WantResult(t, "password")
	client.Initialize(t).Call(t, "get_ticket", `{"id":1}`).WantResult(t, "password")
}
