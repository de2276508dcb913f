package gate

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func wantHeaders(t *testing.T, x *harness.Exchange, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := strings.Join(x.HTTP.Header.Values(name), ", "); got != value {
			t.Errorf("%s: %q, want %q, in %s", name, got, value, x)
		}
	}
}

func TestWhatTheUpstreamIsSent(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	client := g.At(g.URL+"?key=private").With("Origin", "http://localhost").With("Idempotency-Key", "private")
	for _, name := range []string{
		"Cookie", "Sec-Fetch-Site", "Proxy-Authorization", "X-Api-Key", "X-Forwarded-User",
		"X-Forwarded-Email", "X-Auth-Request-User", "Remote-User", "X_User", "X-Http-Method-Override",
	} {
		client = client.With(name, "private")
	}
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	client.With("Mcp-Param-Region", "west").With("Traceparent", trace).Call(t, "read_item", `{}`).WantResult(t)

	for _, x := range g.Upstream.WantRequests(t, "", 2) { // the gate's own list, and the call
		harness.WantNoText(t, fmt.Sprint(x.HTTP.RequestURI, x.HTTP.Header), "private", g.Token, "Authorization", "Origin")
		if x.HTTP.Host != g.Upstream.Addr {
			t.Errorf("Host is %s, want %s", x.HTTP.Host, g.Upstream.Addr)
		}
	}
	wantHeaders(t, g.Upstream.Requests("tools/call")[0], map[string]string{
		"Mcp-Method": "tools/call", "Mcp-Name": "read_item", "Mcp-Protocol-Version": harness.Stateless,
		"Mcp-Param-Region": "west", "Traceparent": trace,
	})
	wantHeaders(t, g.Upstream.Requests("tools/list")[0],
		map[string]string{"Mcp-Method": "tools/list", "Mcp-Name": "", "Mcp-Param-Region": ""})
}

func TestPlaceholders(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr+` {
		header_up X-Who {http.auth.user.id}
		header_up X-Person "[{http.auth.user.email}|{http.auth.user.teams}]"
		header_up X-Call "{mcp.tool} {mcp.level} {mcp.ceiling}"
		header_up Authorization "Bearer {env.UPSTREAM_TOKEN}"
		header_up Host inner.test
	}`, "ceiling write"), "UPSTREAM_TOKEN=inner")
	up.Handle("stage_item", failFirst(up, 1, harness.AnswerStatus(429)))
	client := caddy.Client(caddy.Key(t, "ana", "delete"))
	client.With("X-Who", "owner").Call(t, "stage_item", `{}`).WantResult(t)

	for _, x := range up.WantRequests(t, "", 3) { // the gate's own list, and two attempts
		wantHeaders(t, x, map[string]string{"X-Who": "key:ana", "X-Person": "[|]", "Authorization": "Bearer inner"})
		harness.WantText(t, x.HTTP.Host, "inner.test")
	}
	for _, x := range up.Requests("tools/call") {
		wantHeaders(t, x, map[string]string{"X-Call": "stage_item stage write"})
	}
}

func TestCallerFromTheAuthorizationHeader(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t)
	session := g.As("ana-token").Initialize(t)
	session.Call(t, "read_item", `{}`).WantResult(t)
	wantHeaders(t, g.Upstream.Requests("tools/call")[0], map[string]string{"Authorization": "Bearer ana-token"})
	session.With("Authorization", "Bearer bo-token").List(t).WantStatus(t, http.StatusNotFound)
	session.With("Authorization").List(t).WantStatus(t, http.StatusNotFound)

	g.Caddy.AwaitEntry(t, harness.AuditLogger, "read_item")
	harness.WantNoText(t, g.Caddy.Log(), "ana-token")
	for _, path := range []string{"/authorize", "/.well-known/oauth-authorization-server"} {
		g.At(g.Caddy.URL+path).Do(t, http.MethodGet, "").WantStatus(t, http.StatusNotFound)
	}
}

func TestCallerFromAnEarlierHandler(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	testenv.Must(t, err)
	up := harness.NewUpstream(t)
	caddy := harness.Start(t, harness.Gate(up.Addr+" {\nheader_up X-Who {http.auth.user.id}\n}\n"+
		fmt.Sprintf("basic_auth {\nana %s\nbo %[1]s\n}", hash), "sign_in off", "ceiling read", "ceiling write for sub:ana"))
	as := func(user string) harness.Client {
		return caddy.Client("").With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":secret")))
	}

	caddy.Client("").List(t).WantStatus(t, http.StatusUnauthorized)
	harness.WantReach(t, as("bo"), up, harness.Items, harness.Items[:1])
	harness.WantReach(t, as("ana"), up, harness.Items, harness.Items[:3])
	wantHeaders(t, up.Requests("tools/call")[0], map[string]string{"X-Who": "ana"})
}

func TestUpstreamRedirects(t *testing.T) {
	t.Parallel()
	g := harness.OpenGate(t, "ceiling write")
	other := harness.NewUpstream(t)
	redirect := func(status int, to string) {
		g.Upstream.Forget()
		g.Upstream.Handle("POST", func(x *harness.Exchange) {
			if x.HTTP.URL.Path == "/mcp/" {
				g.Upstream.Answer(x)
			} else {
				harness.AnswerStatus(status, "Location", to)(x)
			}
		})
	}
	for _, to := range []string{"/mcp/", g.Upstream.URL + "/mcp/", "https://" + g.Upstream.Addr + "/mcp/", g.Caddy.URL + "/mcp/"} {
		for _, status := range []int{307, 308} {
			redirect(status, to)
			g.Call(t, "write_item", `{}`).WantResult(t, "called write_item")
			g.List(t).WantTools(t, harness.Items[:3]...)
		}
	}
	for _, to := range []string{other.URL + "/elsewhere", "/mcp"} {
		redirect(307, to)
		reply := g.Request(t, "resources/list", `{}`).WantError(t, http.StatusBadGateway, 0, "redirect")
		if reply.Header.Get("Location") != "" {
			t.Errorf("the client is sent to %s", reply.Header.Get("Location"))
		}
	}
	other.WantRequests(t, "", 0)
}

func TestUpstreamChallengeIsNotPassedOn(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	g.Upstream.Handle("POST", harness.AnswerStatus(401, "WWW-Authenticate", `Bearer resource_metadata="http://inner.test/meta"`))
	for _, reply := range []*harness.Reply{g.List(t), g.Call(t, "read_item", `{}`), g.Request(t, "ping", `{}`)} {
		reply.WantError(t, http.StatusBadGateway, 0, "401")
		harness.WantNoText(t, fmt.Sprint(reply.Header, reply.Body), "Www-Authenticate", "inner.test")
	}
}

func TestUpstreamCannotSetCookiesOnTheSignInHost(t *testing.T) {
	t.Parallel()
	g := harness.KeyedGate(t)
	g.Upstream.Handle("POST", func(x *harness.Exchange) {
		x.W.Header().Set("Set-Cookie", "a=b")
		g.Upstream.Answer(x)
	})
	harness.WantNoText(t, fmt.Sprint(g.Call(t, "read_item", `{}`).WantResult(t).Header), "Set-Cookie")
}
