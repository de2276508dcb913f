package merge

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const unreachable = "upstream http://" + harness.Nowhere

func TestAMistakeInAServerBlockIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	a := namedServer("a", unreachable) + "\n"
	body := " { # here\n" + unreachable + "\n}"
	for name, c := range map[string]struct{ lines, want string }{
		"repeated name":    {a + "server a" + body, "defined twice"},
		"capitals":         {"server Tracker" + body, "lower-case"},
		"long name":        {"server " + strings.Repeat("a", 25) + body, "1 to 24"},
		"no name":          {"server" + body, "server <name>"},
		"two names":        {"server a b" + body, "server <name>"},
		"no upstream":      {"server a { # here\nceiling read\n}", "has no upstream"},
		"no block":         {"server a # here", "has no upstream"},
		"upstream before":  {unreachable + "\nserver a" + body, "beside `server`"},
		"upstream after":   {"endpoint /x {\nserver a" + body + "\n" + unreachable + "\n}", "beside `server`"},
		"nested":           {namedServer("a", unreachable, "server b"+body), "cannot be nested"},
		"prefix outside":   {a + "prefix x # here", "move it into a `server"},
		"malformed prefix": {namedServer("a", unreachable, "prefix a.b # here"), "cannot be a prefix"},
		"second prefix":    {namedServer("a", unreachable, "prefix x", "prefix y # here"), "twice"},
		"shared prefix":    {a + "server b { # here\nprefix a\n" + unreachable + "\n}", "both have the prefix a"},
		"malformed rename": {namedServer("a", unreachable, "rename x a.b # here"), "a listed name has"},
		"repeated rename":  {a + "rename x y\nrename x z # here", "a second `rename x`"},
		"one new name":     {"rename x z\nserver a { # here\nrename y z\n" + unreachable + "\n}", "both x and y"},
		"unquoted text":    {a + "describe x Finds things # here", "describe <tool>"},
		"unserved":         {"server a # here\nendpoint /x {\n" + unreachable + "\n}", "has no upstream"},
		"ceiling over an endpoint's": {
			namedServer("a", unreachable, "ceiling write # here") + "\nendpoint /safe {\nceiling read\n}",
			"lower ceiling of endpoint /safe",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.WantConfigError(t, harness.UpstreamSite(c.lines), c.want)
		})
	}
}

func TestServersInJSONAreCheckedToo(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	c.Configure(t, harness.UpstreamSite(namedServer("a", unreachable), namedServer("b", unreachable, "prefix p")))
	adapted, err := c.Run("adapt", "--config", c.Caddyfile())
	testenv.Must(t, err)
	validate := func(config string) error {
		path := filepath.Join(c.Dir, "caddy.json")
		testenv.Must(t, os.WriteFile(path, []byte(config), 0o600))
		_, err := c.Run("validate", "--config", path)
		return err
	}
	testenv.Must(t, validate(adapted))

	for _, edit := range []struct{ old, new, want string }{
		{`"name":"b"`, `"name":"a"`, "defined twice"},
		{`"name":"b"`, `"name":""`, "cannot be a server's name"},
		{`"name":"b"`, `"name":"b","servers":[{"name":"c"}]`, "cannot be nested"},
		{`"prefix":"p"`, `"prefix":"p q"`, "cannot be a prefix"},
	} {
		err := validate(strings.Replace(adapted, edit.old, edit.new, 1))
		if err == nil || !strings.Contains(err.Error(), edit.want) {
			t.Errorf("with %s, want %q, got %v", edit.new, edit.want, err)
		}
	}
}

func TestAnEndpointServesItsOwnServersOrElseTheTopLevels(t *testing.T) {
	t.Parallel()
	up := mockServer(t, "one", "two")
	c := harness.Start(t, harness.UpstreamSite(
		urlServer("a", up, "prefix first"),
		urlServer("b", up, "prefix off", "rename two second", `describe one "Finds the one."`),
		"endpoint /mcp",
		"endpoint /less {\ndeny two\n}",
		"endpoint /own {\n"+urlServer("c", up)+"\n}",
		"endpoint /plain {\nupstream "+up.URL+"\n}",
	))
	list := func(path string) *harness.Reply { return c.Client("").At(c.URL + path).List(t) }

	harness.WantText(t, list("/mcp").WantTools(t, "first_one", "first_two", "one", "second").Body, "Finds the one.")
	list("/less").WantTools(t, "first_one", "one")
	list("/own").WantTools(t, "c_one", "c_two")
	list("/plain").WantTools(t, "one", "two")
}

func TestCallersAreToldApartByWhatAnyServerIsTold(t *testing.T) {
	t.Parallel()
	up := mockServer(t, "one")
	c := harness.Start(t, harness.UpstreamSite("rate_limit 1 1h",
		urlServer("a", up),
		namedServer("b", "upstream "+up.URL+" {\nheader X-Tenant {http.request.header.X-Tenant}\n}"),
	))
	as := func(tenant string) harness.Client { return c.Client("").With("X-Tenant", tenant) }

	as("ana").Call(t, "a_one", `{}`).WantResult(t)
	as("ana").Call(t, "a_one", `{}`).WantToolError(t, "rate limit")
	as("ben").Call(t, "a_one", `{}`).WantResult(t)
}

func TestAnAPIWhoseDocumentIsDownAtLoadComesUpLater(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]http.HandlerFunc{
		"unavailable": harness.APIAnswer(http.StatusServiceUnavailable, "text/plain", "down"),
		"a web page":  harness.APIAnswer(http.StatusOK, "text/html", "<h1>Back soon</h1>"),
		"hanging":     func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			document, api := harness.NewAPI(t), harness.NewAPI(t)
			good := harness.APIAnswer(http.StatusOK, harness.JSONType, harness.SmallDocument("1", "", "pets"))
			document.Answers(failure)
			c := harness.Start(t, harness.UpstreamSite("code_mode off",
				urlServer("a", mockServer(t, "one")),
				namedServer("api", harness.OpenAPILine(document.URL, "base_url "+api.URL, "refresh off")),
			))
			document.Answers(harness.APIAnswer(http.StatusNotFound, "text/plain", "not yet"))
			client := harness.DirectClient(c, "")
			client.List(t).WantTools(t, "a_one")
			client.Call(t, "a_one", `{}`).WantResult(t)
			client.Call(t, "api_pets", `{}`).WantToolError(t, "api", "document could not be read")

			document.Answers(good)
			harness.AwaitListed(t, client, "a_one", "api_pets")
			client.Call(t, "api_pets", `{}`).WantResult(t, "done")
		})
	}
}

func TestAMistakeInAnAPIsConfigStillFailsTheLoad(t *testing.T) {
	t.Parallel()
	document := harness.NewAPI(t)
	document.Answers(harness.APIAnswer(http.StatusOK, harness.JSONType, harness.SmallDocument("1", "", "pets")))
	unknownDefault := harness.OpenAPILine(document.URL, "base_url "+document.URL, "default nothing 1")
	harness.WantConfigError(t, harness.UpstreamSite(namedServer("api", unknownDefault)), "server api", "nothing")
	missingFile := harness.OpenAPILine(filepath.Join(t.TempDir(), "missing.json"))
	harness.WantConfigError(t, harness.UpstreamSite(namedServer("api", missingFile)), "server api", "missing.json")
}
