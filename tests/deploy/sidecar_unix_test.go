//go:build unix

package deploy

import (
	"syscall"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestSidecarWithACaddyfile(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	s := bareSidecar(t)
	s.Env = append(s.Env, "REACH_CONFIG="+s.Caddyfile(), "REACH_PASSPHRASE="+harness.Passphrase)
	const signIn = "sign_in owner {env.REACH_PASSPHRASE}"

	s.Configure(t, "{$URL} {\nreverse_proxy "+up.Addr+"\n}")
	harness.WantText(t, s.refusal(t), "REACH_PASSPHRASE would have no effect")
	s.Configure(t, "{$URL} {\nrespond {env.REACH_PASSPHRASE}\n}")
	harness.WantText(t, s.refusal(t), "has no mcp directive")

	s.Configure(t, harness.Gate(up.Addr, signIn, "ceiling stage"))
	s.start(t)
	harness.WantText(t, s.Log(), "admin endpoint disabled")
	g := harness.Deployment{Client: s.Client(s.SignIn(t, harness.Passphrase, "stage").AccessToken), Caddy: s.Caddy, Upstream: up}
	harness.WantReach(t, g.Client, up, harness.Items, harness.Items[:2])

	s.Configure(t, harness.Gate(up.Addr, signIn))
	s.signal(t, syscall.SIGUSR1)
	s.AwaitEntry(t, "successfully reloaded")
	harness.WantReach(t, g.Client, up, harness.Items, harness.Items[:1])
	harness.WantText(t, s.probe(t, "/metrics").Body, "caddy_mcp_decisions_total")

	harness.WantIdleStreamsEnd(t, g, func() { s.terminate(t) })
	s.awaitExit(t)
}
