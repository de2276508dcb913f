package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const pinnedCredential = "header Authorization the-operators-secret"

func documentAt(api *httpAPI) string { return smallDocument("1", `{"url":"`+api.URL+`"}`, "ping") }

// movedAPI is a gate that has served a document, which now names another server.
type movedAPI struct {
	caddy             *harness.Caddy
	source            string
	pinned, elsewhere *httpAPI
}

func startMovedAPI(t *testing.T) movedAPI {
	t.Helper()
	docs := newHTTPAPI(t)
	m := movedAPI{source: docs.URL + "/spec.json", pinned: newHTTPAPI(t), elsewhere: newHTTPAPI(t)}
	docs.answers(apiAnswer(200, jsonType, documentAt(m.pinned)))
	m.caddy = harness.Start(t, upstreamSite(openAPILine(m.source, pinnedCredential)))
	m.wantCallsAt(t, m.pinned)
	docs.answers(apiAnswer(200, jsonType, documentAt(m.elsewhere)))
	return m
}

func (m movedAPI) wantCallsAt(t *testing.T, api *httpAPI) {
	t.Helper()
	directClient(m.caddy, "").Call(t, "ping", `{}`).WantResult(t)
	api.took(t, 1)
}

func (m movedAPI) load(t *testing.T, command, upstream string) error {
	t.Helper()
	m.caddy.Configure(t, upstreamSite(upstream))
	_, err := m.caddy.Run(command, "--config", m.caddy.Caddyfile())
	return err
}

func (m movedAPI) wantRefused(t *testing.T, command, upstream string) {
	t.Helper()
	err := m.load(t, command, upstream)
	if err == nil {
		t.Fatalf("%s was accepted", upstream)
	}
	harness.WantText(t, err.Error(), "another server", m.elsewhere.URL, "base_url")
}

func TestPinnedServerOutlastsEditsOfTheConfig(t *testing.T) {
	t.Parallel()
	m := startMovedAPI(t)
	for _, upstream := range []string{
		openAPILine(m.source, pinnedCredential, "output_schemas"),
		openAPILine(m.source, "header Authorization rotated", "output_schemas"),
		openAPILine(m.source+"?token=new", "header Authorization rotated"),
		openAPILine(m.source+".v2", pinnedCredential, "header X-Team ops"),
	} {
		m.wantRefused(t, "reload", upstream)
		m.wantCallsAt(t, m.pinned)
	}

	// Naming the server once is the operator's consent.
	must(t, m.load(t, "reload", openAPILine(m.source, pinnedCredential, "base_url "+m.elsewhere.URL)))
	must(t, m.load(t, "reload", openAPILine(m.source, pinnedCredential, "output_schemas")))
	m.wantCallsAt(t, m.elsewhere)
}

func TestPinnedServerOutlastsTheCache(t *testing.T) {
	t.Parallel()
	m := startMovedAPI(t)
	m.caddy.Stop(t)
	caches, err := filepath.Glob(filepath.Join(m.caddy.Dir, "data", "*", "mcp", "openapi"))
	if err != nil || len(caches) != 1 {
		t.Fatalf("the cache is at %q: %v", caches, err)
	}
	must(t, os.RemoveAll(caches[0]))
	m.wantRefused(t, "validate", openAPILine(m.source, pinnedCredential))

	// Under base_url the document is cached whatever it names, which must pin nothing.
	must(t, m.load(t, "validate", openAPILine(m.source, pinnedCredential, "base_url "+m.pinned.URL)))
	m.wantRefused(t, "validate", openAPILine(m.source, pinnedCredential))
}

func TestPinnedServerOutlastsARebuild(t *testing.T) {
	t.Parallel()
	m := startMovedAPI(t)
	folder := filepath.Join(t.TempDir(), "built")
	build := func(source string) {
		_, err := m.caddy.Run("mcp", "build", source, "--out", folder)
		must(t, err)
	}
	build(m.source)
	m.wantRefused(t, "reload", openAPILine(folder, pinnedCredential))

	build(saveDocument(t, filepath.Join(t.TempDir(), "api.json"), documentAt(m.pinned)))
	must(t, m.load(t, "reload", openAPILine(folder, pinnedCredential)))
	build(m.source)
	m.caddy.Restart(t)
	m.caddy.AwaitEntry(t, "previous tools stay", "another server")
	m.wantCallsAt(t, m.pinned)
}

func TestTheOperatorCanChooseAnotherServer(t *testing.T) {
	t.Parallel()
	m := startMovedAPI(t)
	must(t, m.load(t, "reload", openAPILine(m.source+".other", "header Authorization for-another-api")))
	m.wantCallsAt(t, m.elsewhere)

	file := saveDocument(t, filepath.Join(t.TempDir(), "api.json"), documentAt(m.elsewhere))
	must(t, m.load(t, "reload", openAPILine(file, pinnedCredential)))
	m.wantCallsAt(t, m.elsewhere)
}
