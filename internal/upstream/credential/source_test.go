package credential_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/policy"
)

const secret = "k3y-8f2b6c1d9e7a4f05"

// values are the placeholders of a request.
type values map[string]string

func (v values) GetString(name string) (string, bool) {
	value, known := v[name]
	return value, known
}

func newSource(t *testing.T, cfg credential.Config, v values) *credential.Source {
	t.Helper()
	cfg.Values = func(context.Context, *upstream.Request) credential.Values { return v }
	source, err := credential.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// call returns a call of the tool search, by a caller whose token is "token-of-<id>".
func call(id string, kind policy.Kind) *upstream.Request {
	return &upstream.Request{
		Message: &wire.Message{Method: wire.ToolsCall, Name: "search"},
		Caller:  &policy.Caller{ID: id, Kind: kind},
		Header:  http.Header{"Authorization": {"Bearer token-of-" + id}},
	}
}

// resolve sets a request's credential, and returns it with the header that it writes.
func resolve(t *testing.T, source *credential.Source, req *upstream.Request) (upstream.Credential, http.Header) {
	t.Helper()
	var err error
	req.Credential, err = source.Credential(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{}
	req.WriteCredential(header)
	return req.Credential, header
}

func hidesSecret(c upstream.Credential) bool {
	return !strings.Contains(c.Secrets.Text("it was "+secret), secret)
}

func TestFixedHeaderIsSentAndKeptSecret(t *testing.T) {
	t.Setenv("REACH_TEST_KEY", secret)
	source := newSource(t, credential.Config{Headers: map[string]string{"authorization": "Bearer {env.REACH_TEST_KEY}"}}, nil)
	c, header := resolve(t, source, call("ana", policy.Person))
	if header.Get("Authorization") != "Bearer "+secret || c.Identity != "" || !hidesSecret(c) {
		t.Errorf("sent %v with the identity %q; secret hidden: %t", header, c.Identity, hidesSecret(c))
	}
}

func TestHeadersThatAreRefused(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"X-Key:", "a", "with no colon"},
		{"mcp-session-id", "a", "the gate's to set"},
		{"Content-Length", "1", "the gate's to set"},
		{"X-Key", "a\nb", "line break"},
	} {
		_, err := credential.New(credential.Config{Headers: map[string]string{c.name: c.value}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q: got %v, want %q", c.name, c.value, err, c.want)
		}
	}
}

func TestHeadersTellOfTheCallerAndTheMessage(t *testing.T) {
	source := newSource(t, credential.Config{Headers: map[string]string{
		"X-User":  "{http.auth.user.id}",
		"X-Email": "{http.auth.user.email}",
		"X-Tool":  "{mcp.tool}",
	}}, nil)
	req := call("ana", policy.Person)
	req.Caller.ID = "ana\nX-Admin: 1"
	_, header := resolve(t, source, req)
	if header.Get("X-User") != wire.EncodeHeader(req.Caller.ID) || header.Get("X-Tool") != "search" || len(header) != 2 {
		t.Errorf("sent %v", header)
	}

	// A connection uses one credential for many messages.
	req.WithMessage(&wire.Message{Method: wire.ToolsCall, Name: "fetch"}).WriteCredential(header)
	if header.Get("X-Tool") != "fetch" {
		t.Errorf("the next message sent %v", header)
	}
}

func TestIdentityChangesOnlyWithWhatMayIdentifyTheCaller(t *testing.T) {
	for name, identifies := range map[string]bool{
		"http.request.header.X-Tenant":          true,
		"http.request.header.X-Forwarded-User":  true,
		"http.request.tls.client.subject":       true,
		"http.request.header.X-Forwarded-Proto": false,
		"http.request.header.X-Request-Id":      false,
		"http.request.header.Traceparent":       false,
		"http.request.tls.version":              false,
		"http.request.uuid":                     false,
	} {
		v := values{name: "one"}
		source := newSource(t, credential.Config{Headers: map[string]string{"X-Value": "{" + name + "}"}}, v)
		first, _ := resolve(t, source, call("ana", policy.Person))
		v[name] = "two"
		second, _ := resolve(t, source, call("ana", policy.Person))
		if changed := first.Identity != second.Identity; changed != identifies {
			t.Errorf("{%s}: the identity changed: %t, want %t", name, changed, identifies)
		}
	}
}

func TestAuthorizationIsForwardedOnlyIfItIsNotTheGates(t *testing.T) {
	source := newSource(t, credential.Config{ForwardAuthorization: true}, nil)
	if _, header := resolve(t, source, call("ana", policy.Person)); len(header) > 0 {
		t.Errorf("a signed-in caller sent %v", header)
	}
	ana, header := resolve(t, source, call("ana", policy.External))
	ben, _ := resolve(t, source, call("ben", policy.External))
	if header.Get("Authorization") != "Bearer token-of-ana" || ana.Identity == ben.Identity {
		t.Errorf("sent %v; the identities are %q and %q", header, ana.Identity, ben.Identity)
	}
}

func TestRequestsThatAreNotSent(t *testing.T) {
	v := values{"http.request.header.Authorization": "Bearer token-of-ana"}
	for text, want := range map[string]string{
		"{http.request.header.Authorization}": "the token with which you signed in",
		"{tenant_key}":                        "no handler before mcp defines it",
	} {
		source := newSource(t, credential.Config{Headers: map[string]string{"X-Key": text}}, v)
		_, err := source.Credential(t.Context(), call("ana", policy.Person))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestCallersKeyIsSecretUnlessTheClientSentIt(t *testing.T) {
	source := newSource(t, credential.Config{Headers: map[string]string{"X-Api-Key": "{tenant_key}"}}, values{"tenant_key": secret})
	req := call("ana", policy.Person)
	if c, _ := resolve(t, source, req); !hidesSecret(c) || c.FromClient {
		t.Errorf("the operator's key: hidden %t, from the client %t", hidesSecret(c), c.FromClient)
	}
	req.Header.Set("X-Own-Key", secret)
	if c, _ := resolve(t, source, req); hidesSecret(c) || !c.FromClient {
		t.Errorf("the client's key: hidden %t, from the client %t", hidesSecret(c), c.FromClient)
	}
}

func TestProxysSecretFileIsReadForEachRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	write := func(key string) {
		t.Helper()
		if err := os.WriteFile(path, []byte(key), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("0ld-5a1c7e3b9d2f6084")
	source := newSource(t, credential.Config{ProxyHeaders: http.Header{"X-Api-Key": {"{file." + path + "}"}}}, nil)
	write(secret)
	if c, _ := resolve(t, source, call("ana", policy.Person)); !hidesSecret(c) {
		t.Error("the new key is not hidden")
	}
}
