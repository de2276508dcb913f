package upstreams

import (
	"regexp"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	harness.BothEras(t, func(t *testing.T, version string) {
		t.Parallel()
		suite := testenv.NPM(t, "conformance", "server", "--requirements", version, "--timeout", "90000")
		caddy := harness.New(t)
		// The suite sends no token, so Caddy adds one. The site has no host, so
		// that the gate, and not Caddy, answers the rebinding scenario.
		caddy.Configure(t, `http://:{$PORT} {
			request_header Authorization "Bearer {env.KEY}"
			mcp {$URL} {
				ceiling delete
			}
			reverse_proxy `+harness.ConformanceServer(t, version)+`
		}`)
		caddy.Env = append(caddy.Env, "KEY="+caddy.Key(t, "suite", "delete"))
		caddy.Start(t)

		suite.Args = append(suite.Args, "--url", caddy.URL+"/mcp")
		// Its exit status counts the required scenarios. It also runs others,
		// which this upstream does not implement.
		if output := testenv.Run(t, suite); !regexp.MustCompile(`Total: [1-9]\d+ passed`).MatchString(output) {
			t.Fatal("the suite ran next to nothing")
		}
		caddy.AwaitEntry(t, harness.AuditLogger, "key:suite", "test_simple_text")
	})
}
