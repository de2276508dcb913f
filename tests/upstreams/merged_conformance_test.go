package upstreams

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// The site has no host, so that the gate, and not Caddy, answers the rebinding scenario.
const mergedConformanceSite = `http://:{$PORT} {
	mcp {$URL} {
		sign_in off
		ceiling delete
		server desk {
			upstream http://%s/mcp
		}
		server suite {
			%s
			prefix off
		}
		server library {
			upstream %s/mcp
		}
	}
}`

// libraryServer has prompts and resources, so that the suite's server is not the only one to route those to.
func libraryServer(t *testing.T) *harness.Upstream {
	t.Helper()
	const capabilities = `"capabilities":{"tools":{},"prompts":{},"resources":{}}`
	up := harness.NewUpstream(t)
	up.SetTools(`{"name":"find","description":"Finds a book.","inputSchema":{"type":"object"},` +
		`"annotations":{"readOnlyHint":true}}`)
	for method, members := range map[string]string{
		"initialize": `"protocolVersion":"2025-11-25","serverInfo":{"name":"library","version":"1"},` + capabilities,

		"server/discover":          `"supportedVersions":["2026-07-28"],` + capabilities,
		"prompts/list":             `"prompts":[{"name":"review","description":"Reviews a book."}]`,
		"resources/list":           `"resources":[{"uri":"library://catalog","name":"catalog"}]`,
		"resources/templates/list": `"resourceTemplates":[{"uriTemplate":"library://books/{id}","name":"book"}]`,
	} {
		up.Handle(method, func(x *harness.Exchange) { x.Result("{" + members + "}") })
	}
	return up
}

// wantValidMessages checks that each message fitted the protocol's schema, also in scenarios that are not required.
func wantValidMessages(t *testing.T, reports string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(reports, "*", "checks.json"))
	testenv.Must(t, err)
	checked := 0
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		var checks []struct{ ID, Status, ErrorMessage string }
		testenv.Must(t, json.Unmarshal(text, &checks))
		for _, check := range checks {
			if check.ID != "wire-schema-valid" {
				continue
			}
			checked++
			if check.Status == "FAILURE" {
				t.Error(check.ErrorMessage)
			}
		}
	}
	if checked == 0 {
		t.Error("the suite checked no message against the schema")
	}
}

func TestConformanceThroughAMergedEndpoint(t *testing.T) {
	t.Parallel()
	harness.AcrossEras(t, func(t *testing.T, client, server string) {
		suite := testenv.NPM(t, "conformance", "server", "--requirements", client, "--timeout", "90000")
		site := fmt.Sprintf(mergedConformanceSite,
			harness.Helpdesk(t), conformanceUpstream(t, "url", server), libraryServer(t).URL)
		caddy := harness.Start(t, site)
		reports := t.TempDir()
		suite.Args = append(suite.Args, "--url", caddy.URL+"/mcp", "--output-dir", reports)
		var excused map[string]string
		if client != server {
			excused = unbridgeable[client]
		}
		output, _ := suite.CombinedOutput() // it fails for what does not apply
		wantConformance(t, string(output), excused)
		wantValidMessages(t, reports)

		list := caddy.Client("").List(t).WantResult(t).Body
		harness.WantText(t, list, `"desk_`, `"test_simple_text"`, `"library_find"`)
	})
}
