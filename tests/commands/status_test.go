package commands

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const statusOwner = "sign_in owner {env.PASSPHRASE}"

func statusBrowser(t *testing.T, c *harness.Caddy) *harness.Browser {
	t.Helper()
	b := harness.NewBrowser(harness.Callback)
	signIn := b.Get(t, c.URL+"/status")
	harness.WantNoText(t, signIn.Body, "Ceilings")
	b.Submit(t, signIn, url.Values{"passphrase": {harness.Passphrase}}).WantStatus(t, http.StatusOK)
	return b
}

var statusMarkup = regexp.MustCompile(`(?s)<style>.*</style>|<[^>]*>`)

// statusText loads the page until the upstream has answered, and returns its words.
func statusText(t *testing.T, b *harness.Browser, address string) (text string) {
	t.Helper()
	testenv.Eventually(t, "the list", func() bool {
		text = strings.Join(strings.Fields(statusMarkup.ReplaceAllString(b.Get(t, address).Body, " ")), " ")
		return !strings.Contains(text, "Upstream slow")
	})
	return text
}

func TestStatusShowsThePolicyAtWork(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t, harness.Tool("read_item", "read"),
		harness.Tool("write_item", "write"), `{"name":"<script>x\u202e","description":"<img src=x>"}`)
	config := harness.Gate(up.Addr, statusOwner, "upstream "+up.URL, "ceiling read", "ceiling write for key:ci", "deny raed_item",
		"deny read_item when `has(args.secret)`")
	c := harness.Start(t, config)
	up.Handle("read_item", func(x *harness.Exchange) {
		if len(up.Requests("read_item")) == 1 {
			x.W.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		up.Answer(x)
	})
	client := c.Client(c.SignIn(t, harness.Passphrase, "read").AccessToken)
	client.Call(t, "read_item", `{"note":"confidential"}`).WantResult(t)
	client.Call(t, "write_item", `{"note":"confidential"}`).WantToolError(t)
	client.Call(t, "<b>made-up", `{}`)
	c.Reload(t, config)

	b := statusBrowser(t, c)
	harness.WantText(t, statusText(t, b, c.URL+"/status"), "Upstream healthy", "Allowed 1 Refused 2 Retried 1 Failed 0", "1 of 3 shown",
		"read_item read allowed 2 attempts", "write_item write above ceiling", "&lt;b&gt;made-up unknown tool",
		"write_item write the tool says so read above the ceiling", `&lt;script&gt;x\u202e`, "deny raed_item Did you mean read_item",
		"deny when has(args.secret)", "shown, for some calls")
	page := b.Get(t, c.URL+"/status?q=%22%3E%3Cscript%3E&as=%3Cimg%3E")
	harness.WantNoText(t, page.Body+b.Get(t, c.URL+"/status").Body, "<script", "<img", "\u202e", "confidential")
	harness.WantText(t, page.Body, "No tool matches", "names no caller", `<rect class="retried"`, `<rect class="refused"`)
	harness.WantNoText(t, statusText(t, b, c.URL+"/status?q=WRITE_"), "read_item read")
	harness.WantText(t, statusText(t, b, c.URL+"/status?as=key:ci"), "2 of 3 shown")
}

func TestStatusListsThroughLaterHandlers(t *testing.T) {
	t.Parallel()
	var many []string
	for i := range 4000 {
		many = append(many, harness.Tool(fmt.Sprintf("tool_%04d", i), "read"))
	}
	one, two := harness.NewUpstream(t), harness.NewUpstream(t, many...)
	c := harness.Start(t, fmt.Sprintf(`{$URL} {
	mcp {$URL} {
		%s
		endpoint /one
		endpoint /two
	}
	handle /one {
		reverse_proxy %s
	}
	handle /two {
		reverse_proxy %s
	}
}`, statusOwner, one.Addr, two.Addr))
	b := statusBrowser(t, c)
	harness.WantText(t, statusText(t, b, c.URL+"/status"), "1 of 5 shown")
	if got := one.WantRequests(t, "tools/list", 1)[0].HTTP; got.URL.String() != "/one" || got.Header.Get("Cookie") != "" {
		t.Errorf("the upstream got %s with %v", got.URL, got.Header)
	}
	last := statusText(t, b, c.URL+"/status?endpoint=/two&tools=999")
	harness.WantText(t, last, "4,000 of 4,000 shown", "tool_3999", "3951–4000 of 4000")
	harness.WantNoText(t, last, "tool_0000")
	b.Get(t, c.URL+"/status?endpoint=/three").WantStatus(t, http.StatusNotFound)
}

func TestStatusOutlastsItsUpstream(t *testing.T) {
	t.Parallel()
	up := harness.NewUpstream(t)
	release := make(chan struct{})
	up.Handle("tools/list", func(x *harness.Exchange) {
		x.Wait(release)
		x.W.WriteHeader(http.StatusInternalServerError)
	})
	c := harness.Start(t, harness.Gate(up.Addr, statusOwner, "upstream "+up.URL, "lock absent.json"))
	b := statusBrowser(t, c)
	harness.WantText(t, b.Get(t, c.URL+"/status").Body, "Upstream slow", "Grants", "absent.json is missing")
	testenv.Eventually(t, "the list to be asked for", func() bool { return len(up.Requests("tools/list")) > 0 })
	up.WantRequests(t, "tools/list", 1)
	close(release)
	harness.WantText(t, statusText(t, b, c.URL+"/status"), "Upstream failing", "HTTP 500")
}

func TestStatusRevokesAGrant(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Gate(harness.NewUpstream(t).Addr, statusOwner))
	client := c.Client(c.SignIn(t, harness.Passphrase, "read").AccessToken)
	b := statusBrowser(t, c)
	page := revokeForm(b.Get(t, c.URL+"/status"))
	id := page.Form.Values.Get("revoke")

	harness.NewBrowser(harness.Callback).Submit(t, page, nil)
	b.Get(t, c.URL+"/status?revoke="+id)
	b.Forge(t, page).WantStatus(t, http.StatusForbidden)
	harness.WantText(t, c.MCP(t, "grants", "list"), id)

	harness.WantText(t, b.Submit(t, page, nil).Body, "The grant was revoked", "No app is connected")
	testenv.Eventually(t, "the token to be refused", func() bool { return client.List(t).Status == http.StatusUnauthorized })
}

func TestStatusInChromium(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("long", 100)
	c := harness.Start(t,
		harness.Gate(harness.NewUpstream(t, harness.Tool("write_item", "write"), harness.DescribedTool(long, long)).Addr, statusOwner))
	for _, device := range []string{"desktop", "phone"} {
		c.Client(c.SignIn(t, harness.Passphrase, "read").AccessToken).Call(t, long, `{}`).WantResult(t)
		harness.InChromium(t, "status.js", c.URL+"/status", harness.Passphrase, device)
		harness.WantNoText(t, c.MCP(t, "grants", "list"), "owner")
	}
}

func TestStatusIsForAdmins(t *testing.T) {
	t.Parallel()
	port := harness.FreePort(t)
	accounts := filepath.Join(t.TempDir(), "accounts.json")
	c := harness.Start(t, harness.Gate(harness.NewUpstream(t).Addr,
		"sign_in oidc http://127.0.0.1:"+port+" gate gate-secret", "allow team:staff", "admin ana@example.com"))
	testenv.Must(t, os.WriteFile(accounts, []byte(`{"ana":["staff"],"bo":["staff"]}`), 0o600))
	testenv.Start(t, testenv.Node(t, "signin-provider.mjs", port, c.URL+"/callback", accounts)).AwaitListening(t, "127.0.0.1:"+port)
	visit := func(login string) (*harness.Browser, *harness.Page) {
		b := harness.NewBrowser(harness.Callback)
		provider := b.Submit(t, b.Get(t, c.URL+"/status"), nil)
		return b, b.Submit(t, b.Submit(t, provider, url.Values{"login": {login}, "password": {"any"}}), nil)
	}
	bo, refused := visit("bo")
	harness.WantText(t, refused.WantStatus(t, http.StatusForbidden).Body, "for admins")
	app := c.Register(t, "Bo's app", harness.Callback)
	verifier := oauth2.GenerateVerifier()
	consented := bo.Submit(t, bo.Get(t, app.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier))), nil)
	_, err := app.Exchange(t.Context(), consented.Leaves.Query().Get("code"), oauth2.VerifierOption(verifier))
	testenv.Must(t, err)

	ana, page := visit("ana")
	harness.WantText(t, page.WantStatus(t, http.StatusOK).Body, "bo@example.com")
	bo.Submit(t, revokeForm(page), nil).WantStatus(t, http.StatusForbidden)
	harness.WantText(t, c.MCP(t, "grants", "list"), "bo@example.com")
	harness.WantText(t, ana.Submit(t, page, nil).Body, "The grant was revoked")
}

// revokeForm makes the page's form that of its first Revoke button.
func revokeForm(page *harness.Page) *harness.Page {
	id := regexp.MustCompile(`name="revoke" value="([^"]+)"`).FindStringSubmatch(page.Body)[1]
	page.Form = &harness.Form{Action: page.URL.String(), Values: url.Values{"revoke": {id}}}
	return page
}
