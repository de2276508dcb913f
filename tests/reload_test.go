package tests

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// wantIdleStreamsEnd opens an idle stream of each era and starts a call. Then
// change must end the streams, and let the call finish.
func wantIdleStreamsEnd(t *testing.T, g gate, change func()) {
	t.Helper()
	finish := make(chan struct{})
	g.up.Handle("GET", holdStream)
	g.up.Handle("subscriptions/listen", holdStream)
	g.up.Handle("read_item", func(x *harness.Exchange) {
		x.Event(progress)
		x.Wait(finish)
		x.Event(x.Response(harness.TextResult("finished")))
	})
	idle := []*harness.Stream{g.Initialize(t).Send(t, http.MethodGet, ""), g.Open(t, "subscriptions/listen", `{"notifications":{}}`)}
	call := g.Open(t, "tools/call", `{"name":"read_item"}`)
	for _, stream := range append(idle, call) {
		stream.WantEvent(t, progress)
	}

	change()
	for _, stream := range idle {
		stream.Rest(t)
	}
	close(finish)
	call.Rest(t).WantResult(t, "finished")
	g.up.Handle("read_item", nil)
}

func TestReloadWithStreamsOpen(t *testing.T) {
	t.Parallel()
	g := keyedGate(t, "ceiling write")
	session := g.Initialize(t)
	wantIdleStreamsEnd(t, g, func() { g.caddy.Reload(t, harness.Gate(g.up.Addr, "ceiling stage")) })
	wantReach(t, session, g.up, items, items[:2])
	session.Send(t, http.MethodGet, "").WantEvent(t, progress)
}

func TestRevocationWithStreamsOpen(t *testing.T) {
	t.Parallel()
	t.Run("key", func(t *testing.T) {
		t.Parallel()
		g := keyedGate(t)
		wantIdleStreamsEnd(t, g, func() { g.caddy.MCP(t, "keys", "revoke", "ana") })
		g.List(t).WantStatus(t, http.StatusUnauthorized)
	})
	t.Run("grant", func(t *testing.T) {
		t.Parallel()
		g := keyedGate(t, ownerLine)
		grant := g.caddy.SignIn(t, harness.Passphrase, "read")
		g.Token = grant.AccessToken
		wantIdleStreamsEnd(t, g, func() { g.caddy.Revoke(t, grant) })
		g.List(t).WantStatus(t, http.StatusUnauthorized)
	})
}

func TestStopIsNotHeldUpByAnIdleStream(t *testing.T) {
	t.Parallel()
	g := openGate(t)
	g.up.Handle("GET", holdStream)
	stream := g.In(harness.Sessions).Send(t, http.MethodGet, "")
	stream.WantEvent(t, progress)
	g.caddy.Stop(t)
	stream.Rest(t)
}

func TestBrokenReloadKeepsTheRunningConfig(t *testing.T) {
	t.Parallel()
	g := keyedGate(t)
	g.up.Handle("GET", holdStream)
	stream := g.In(harness.Sessions).Send(t, http.MethodGet, "")
	for _, mistake := range []string{"deny", "sign_in owner {env.NOT_SET}"} {
		g.caddy.Configure(t, harness.Gate(g.up.Addr, "ceiling delete", mistake))
		if _, err := g.caddy.Run("reload", "--config", g.caddy.Caddyfile()); err == nil {
			t.Errorf("%q was loaded", mistake)
		}
	}
	if g.up.Requests("GET")[0].HTTP.Context().Err() != nil {
		t.Error("an idle stream was ended")
	}
	stream.WantEvent(t, progress)
	wantReach(t, g.Client, g.up, items, items[:1])
}

func TestCallsDuringReloads(t *testing.T) {
	t.Parallel()
	g := keyedGate(t)
	done := make(chan struct{})
	together(t, 4, func(t *testing.T, i int) {
		if i == 0 {
			defer close(done)
			for _, ceiling := range []string{"write", "read", "stage", "read"} {
				g.caddy.Reload(t, harness.Gate(g.up.Addr, "ceiling "+ceiling))
			}
			return
		}
		testenv.Eventually(t, "the reloads", func() bool {
			for tool, want := range map[string]string{"read_item": "called", "delete_item": `"isError":true`} {
				// Caddy may drop a connection that is being made as it swaps listeners.
				resp, err := http.DefaultClient.Do(g.In(harness.Sessions).NewRequest(t, http.MethodPost, strings.NewReader(callOf(tool))))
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
	if len(g.up.Requests("read_item")) == 0 {
		t.Error("no call arrived")
	}
	g.up.WantRequests(t, "delete_item", 0)
}
