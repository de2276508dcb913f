package openapi

import (
	"path/filepath"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func openAPIFile(name string) string {
	return filepath.Join(testenv.Root(), "tests", "testdata", "openapi", name)
}

func startAPIGate(t *testing.T, upstreamLines []string, lines ...string) harness.APIGate {
	t.Helper()
	api := harness.NewAPI(t)
	line := harness.OpenAPILine(openAPIFile("zoo.yaml"), append(upstreamLines, "base_url "+api.URL+"/v2/")...)
	caddy := harness.Start(t, harness.UpstreamSite(append(lines, "ceiling delete", line)...), "API_SECRET="+harness.APISecret)
	return harness.APIGate{Client: harness.DirectClient(caddy, ""), API: api, Caddy: caddy}
}

// listedTool returns the definition of a tool, or "".
func listedTool(t *testing.T, c harness.Client, name string) string {
	t.Helper()
	for _, tool := range rawjson.Elements(rawjson.Get([]byte(c.List(t).WantResult(t).Body), "result", "tools")) {
		if rawjson.Text(tool, "name") == name {
			return string(tool)
		}
	}
	return ""
}
