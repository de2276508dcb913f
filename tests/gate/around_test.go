package gate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestWaysAroundTheGate(t *testing.T) {
	t.Parallel()
	const gated, around, other = "mcp {$URL}\nreverse_proxy localhost:1\n", "reverse_proxy 127.0.0.1:1\n", "reverse_proxy localhost:2\n"
	byHost := "@m host localhost\nhandle @m {\n" + gated + "}\nhandle {\nPROXY}\n"
	caddy := harness.New(t)
	validate := func(config string) error {
		caddy.Configure(t, config)
		_, err := caddy.Run("validate", "--config", caddy.Caddyfile())
		return err
	}
	for _, config := range []string{
		"{$URL} {\n" + gated + "handle_errors {\nPROXY}\n}",
		"{$URL} {\n" + gated + "intercept {\n@lost status 404\nhandle_response @lost {\nPROXY}\n}\n}",
		"{$URL} {\n" + gated + "forward_auth localhost:3 {\nuri /\n@no status 401\nhandle_response @no {\nPROXY}\n}\n}",
		"http://:{$PORT} {\n" + byHost + "}",
		"http://*.localhost:{$PORT} {\n" + byHost + "}",
		"{$URL} {\n" + gated + "}\nhttp://:{$PORT} {\nPROXY}",
	} {
		err := validate(strings.Replace(config, "PROXY", around, 1))
		if err == nil || !strings.Contains(err.Error(), "without passing mcp") {
			t.Errorf("%s\ngives %v", config, err)
		}
		if err := validate(strings.Replace(config, "PROXY", other, 1)); err != nil {
			t.Errorf("with another upstream,\n%s\ngives %v", config, err)
		}
	}
	err := validate("{$URL} {\nmcp {$URL}\nreverse_proxy localhost:1 {\nlb_retries 2\nlb_retry_match {\nmethod POST\n}\n}\n}")
	if err == nil || !strings.Contains(err.Error(), "could repeat a write") {
		t.Errorf("lb_retry_match gives %v", err)
	}
}

func TestARewriteBeforeTheGateIsNamed(t *testing.T) {
	t.Parallel()
	caddy := harness.Start(t, "{$URL} {\nmcp {$URL}\nrewrite /mcp /api/mcp\nreverse_proxy localhost:1\n}")
	caddy.Client("").List(t).WantError(t, http.StatusInternalServerError, 0, "move it into reverse_proxy")
}

func TestAWriteToAnUpstreamMarkedDownWasNotCarriedOut(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	client := harness.Start(t,
		harness.Gate(up.Addr+" {\nfail_duration 1m\ntransport http {\nkeepalive off\n}\n}", "sign_in off", "ceiling write")).Client("")
	client.List(t)
	up.Stop()
	client.Call(t, "write_item", `{}`).WantError(t, http.StatusBadGateway, 0, "3 attempts", "not carried out")
}

func TestAWriteAnsweredBySeeOtherMayBeDone(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write")
	g.Upstream.Handle("write_item", harness.AnswerStatus(http.StatusSeeOther, "Location", "/done"))
	g.Call(t, "write_item", `{}`).WantToolError(t, "may have been carried out")
	g.Caddy.AwaitEntry(t, harness.AuditLogger, `"outcome":"unknown"`)
}

func TestAnEarlierHandlerCannotNameTheCaller(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, "{$URL} {\nmap {header.X-User} {http.auth.user.id} {\n~(.*) ${1}\n}\nmcp {$URL}\nreverse_proxy "+
		up.Addr+" {\nheader_up X-Who {http.auth.user.id}\n}\n}")
	caddy.Client(caddy.Key(t, "ci", "read")).With("X-User", "owner").Call(t, "read_item", `{}`).WantResult(t)
	for _, x := range up.WantRequests(t, "", 2) {
		if who := x.HTTP.Header.Get("X-Who"); who != "key:ci" {
			t.Errorf("%s came from %q", x.Method, who)
		}
	}
}
