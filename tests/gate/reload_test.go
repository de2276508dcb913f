package gate

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestReloadWithStreamsOpen(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t, "ceiling write")
	session := g.Initialize(t)
	harness.WantIdleStreamsEnd(t, g, func() { g.Caddy.Reload(t, harness.Gate(g.Upstream.Addr, "ceiling stage")) })
	harness.WantReach(t, session, g.Upstream, harness.Items, harness.Items[:2])
	session.Send(t, http.MethodGet, "").WantEvent(t, harness.Progress)
}

func TestRevocationWithStreamsOpen(t *testing.T) {
	t.Parallel()
	t.Run("key", func(t *testing.T) {
		t.Parallel()
		g := harness.KeyedGate(t)
		harness.WantIdleStreamsEnd(t, g, func() { g.Caddy.MCP(t, "keys", "revoke", "ana") })
		g.List(t).WantStatus(t, http.StatusUnauthorized)
	})
	t.Run("grant", func(t *testing.T) {
		t.Parallel()
		g := harness.KeyedGate(t, harness.OwnerLine)
		grant := g.Caddy.SignIn(t, harness.Passphrase, "read")
		g.Token = grant.AccessToken
		harness.WantIdleStreamsEnd(t, g, func() { g.Caddy.Revoke(t, grant) })
		g.List(t).WantStatus(t, http.StatusUnauthorized)
	})
}

func TestStopIsNotHeldUpByAnIdleStream(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	g.Upstream.Handle("GET", harness.HoldStream)
	stream := g.In(harness.Sessions).Send(t, http.MethodGet, "")
	stream.WantEvent(t, harness.Progress)
	g.Caddy.Stop(t)
	stream.Rest(t)
}

func TestBrokenReloadKeepsTheRunningConfig(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	g.Upstream.Handle("GET", harness.HoldStream)
	stream := g.In(harness.Sessions).Send(t, http.MethodGet, "")
	for _, mistake := range []string{"deny", "sign_in owner {env.NOT_SET}"} {
		g.Caddy.Configure(t, harness.Gate(g.Upstream.Addr, "ceiling delete", mistake))
		if _, err := g.Caddy.Run("reload", "--config", g.Caddy.Caddyfile()); err == nil {
			t.Errorf("%q was loaded", mistake)
		}
	}
	if g.Upstream.Requests("GET")[0].HTTP.Context().Err() != nil {
		t.Error("an idle stream was ended")
	}
	stream.WantEvent(t, harness.Progress)
	harness.WantReach(t, g.Client, g.Upstream, harness.Items, harness.Items[:1])
}

func TestCallsDuringReloads(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	done := make(chan struct{})
	harness.Together(t, 4, func(t *testing.T, i int) {
		if i == 0 {
			defer close(done)
			for _, ceiling := range []string{"write", "read", "stage", "read"} {
				g.Caddy.Reload(t, harness.Gate(g.Upstream.Addr, "ceiling "+ceiling))
			}
			return
		}
		testenv.Eventually(t, "the reloads", func() bool {
			for tool, want := range map[string]string{"read_item": "called", "delete_item": `"isError":true`} {
				// Caddy may drop a connection that is being made as it swaps listeners.
				resp, err := http.DefaultClient.Do(g.In(harness.Sessions).
					NewRequest(t, http.MethodPost, strings.NewReader(harness.CallOf(tool))))
				if err == nil {
					body, _ := io.ReadAll(resp.Body)
					resp.Body.Close()
					harness.WantText(t, string(body), want)
				}
			}
			select {
			case <-done:
				return true
			default:
				return false
			}
		})
	})
	if len(g.Upstream.Requests("read_item")) == 0 {
		t.Error("no call arrived")
	}
	g.Upstream.WantRequests(t, "delete_item", 0)
}
