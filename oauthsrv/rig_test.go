package oauthsrv_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

const (
	issuer     = "https://mcp.example.com"
	passphrase = "seven quiet herons wade upstream"
	callback   = "http://127.0.0.1:7777/callback"
	verifier   = "a-verifier-that-is-long-enough-for-rfc-7636-rules"
)

// site is a server that is called with no network, so that tests can run on synctest's clock.
type site struct {
	*oauthsrv.Server
	t     testing.TB
	file  string
	keys  []string
	store *oauthsrv.Store
	cfg   oauthsrv.Config
	log   lockedBuffer
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type option = func(*oauthsrv.Config)

func upTo(c policy.Ceiling) func(*policy.Caller) policy.Ceiling {
	return func(*policy.Caller) policy.Ceiling { return c }
}

func twoEndpoints(c *oauthsrv.Config) {
	c.Resources = []oauthsrv.Resource{{Path: "/a/mcp", Aliases: []string{"/old"}}, {Path: "/b/mcp"}}
}

func newSite(t testing.TB, options ...option) *site {
	s := &site{t: t, file: filepath.Join(t.TempDir(), "store.db")}
	log := slog.New(slog.NewTextHandler(&s.log, nil))
	s.cfg = oauthsrv.Config{
		Issuer: issuer, OwnerPassphrase: passphrase, Logger: log,
		Resources: []oauthsrv.Resource{{Path: "/mcp", Ceiling: upTo(policy.CeilingWrite)}},
		OnEvent:   func(event, outcome string) { log.Info(event + ":" + outcome) },
	}
	s.store = s.openStore()
	s.reload(options...)
	return s
}

func (s *site) openStore() *oauthsrv.Store {
	store := must(oauthsrv.OpenStore(s.t.Context(), oauthsrv.StoreConfig{DSN: s.file, Keys: s.keys, Logger: s.cfg.Logger}))
	s.t.Cleanup(func() { _ = store.Close() })
	return store
}

func (s *site) reload(options ...option) {
	s.cfg.Store = s.store
	for _, apply := range options {
		apply(&s.cfg)
	}
	if s.Server != nil {
		testenv.Must(s.t, s.Close())
	}
	s.Server = must(oauthsrv.New(s.t.Context(), s.cfg))
}

// restart stays down for a while, which on synctest's clock is the quick way to let days pass.
func (s *site) restart(after time.Duration) {
	testenv.Must(s.t, s.store.Close())
	time.Sleep(after)
	s.store = s.openStore()
	s.reload()
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func has(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if absent, not := strings.CutPrefix(text, "!"); strings.Contains(got, absent) == not {
			t.Fatalf("want %q in:\n%s", text, got)
		}
	}
}

type reply struct {
	*httptest.ResponseRecorder
	t testing.TB
}

// want checks the status, and that the body has each text, or lacks one that starts with "!".
func (r reply) want(status int, texts ...string) reply {
	r.t.Helper()
	_, body, isPage := strings.Cut(r.Body.String(), "</style>")
	if !isPage {
		body = r.Body.String()
	}
	if r.Code != status {
		r.t.Fatalf("got %d, want %d: %s %s", r.Code, status, r.Header().Get("Location"), body)
	}
	has(r.t, body, texts...)
	return r
}

func (r reply) field(name string) (text string) {
	var object map[string]json.RawMessage
	testenv.Must(r.t, json.Unmarshal(r.Body.Bytes(), &object))
	_ = json.Unmarshal(object[name], &text) // absent means empty
	return text
}

// sentBack returns the parameters of a redirect.
func (r reply) sentBack() url.Values {
	r.t.Helper()
	return must(url.Parse(r.want(303).Header().Get("Location"))).Query()
}

// do sends a request. header holds names and values in turn.
func (s *site) do(method, target, body string, header ...string) reply {
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	if from := r.Header.Get("From"); from != "" {
		r.RemoteAddr = from + ":1"
	}
	s.ServeHTTP(w, r)
	return reply{w, s.t}
}

// params applies names and values in turn. An empty value removes the name.
func params(values url.Values, changes ...string) url.Values {
	for i := 0; i < len(changes); i += 2 {
		values.Set(changes[i], changes[i+1])
		if changes[i+1] == "" {
			values.Del(changes[i])
		}
	}
	return values
}

// app is an OAuth client.
type app struct {
	*site
	id, secret, redirect string
}

func (s *site) register(metadata string) *app {
	s.t.Helper()
	r := s.do("POST", "/register", metadata).want(201)
	return &app{s, r.field("client_id"), r.field("client_secret"), callback}
}

func (s *site) app() *app {
	return s.register(`{"client_name":"Test app","redirect_uris":["` + callback + `"]}`)
}

func (a *app) link(changes ...string) string {
	return "/authorize?" + params(url.Values{
		"client_id": {a.id}, "redirect_uri": {a.redirect}, "response_type": {"code"}, "state": {"s"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}, changes...).Encode()
}

func (a *app) code(changes ...string) string {
	a.t.Helper()
	b := a.browser()
	return b.submit(b.consent(a.link(changes...))).sentBack().Get("code")
}

func (a *app) post(path string, changes ...string) reply {
	return a.do("POST", path, params(params(url.Values{}, "client_id", a.id, "client_secret", a.secret), changes...).Encode())
}

func (a *app) redeem(code string, changes ...string) reply {
	form := []string{"grant_type", "authorization_code", "code", code, "code_verifier", verifier, "redirect_uri", a.redirect}
	return a.post("/token", append(form, changes...)...)
}

func (a *app) refresh(token string, changes ...string) reply {
	return a.post("/token", append([]string{"grant_type", "refresh_token", "refresh_token", token}, changes...)...)
}

type tokens struct{ access, refresh string }

func (r reply) tokens() tokens {
	r.t.Helper()
	return tokens{r.want(200, `"access_token":"`, `"refresh_token":"`).field("access_token"), r.field("refresh_token")}
}

func (a *app) connect(changes ...string) tokens {
	a.t.Helper()
	return a.redeem(a.code(changes...)).tokens()
}

func (s *site) accepts(token string) *policy.Caller {
	s.t.Helper()
	caller, err := s.Authenticate(s.t.Context(), token, s.cfg.Resources[0].Path)
	testenv.Must(s.t, err)
	return caller
}

func (s *site) rejects(token, reason string) {
	s.t.Helper()
	caller, err := s.Authenticate(s.t.Context(), token, s.cfg.Resources[0].Path)
	if err == nil || caller != nil {
		s.t.Fatalf("accepted %+v; want %q", caller, reason)
	}
	has(s.t, err.Error(), reason)
}
