package site

import (
	"strings"
	"testing"
)

func newSite(t *testing.T) *Site {
	t.Helper()
	s, err := New(Config{PublicURL: "https://mcp.example.com/", Public: []string{"/docs*", "/health"}})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Lock files, approvals and dashboards hold these names.
func TestAnOnlyServerGoesByItsEndpoint(t *testing.T) {
	endpoint, err := newSite(t).AddEndpoint(EndpointConfig{Path: "/tracker", Aliases: []string{"/mcp"}})
	if err != nil {
		t.Fatal(err)
	}
	if err := endpoint.AddServer(ServerConfig{}); err != nil {
		t.Fatal(err)
	}
	server := endpoint.Servers[0]
	if server.LocalID() != "/tracker" || server.ID() != "https://mcp.example.com/tracker" {
		t.Errorf("the server is %s, and %s within its site", server.ID(), server.LocalID())
	}
}

func TestAnEndpointCannotTakeAPathThatIsInUse(t *testing.T) {
	for path, want := range map[string]string{
		"/mcp":             "served twice",
		"/approve":         "the gate's own",
		"/a/.well-known/b": "the gate's own",
		"/health":          "also a public path",
	} {
		_, err := newSite(t).AddEndpoint(EndpointConfig{Path: "/mcp", Aliases: []string{path}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestAPublicPrefixLetsNoSpellingOfAnEndpointThrough(t *testing.T) {
	s := newSite(t)
	if _, err := s.AddEndpoint(EndpointConfig{Path: "/docs/mcp"}); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{"/docs/index.html": true, "/docs/MCP": false, "/docs/MCP/": false} {
		if got := s.isPublic(path); got != want {
			t.Errorf("isPublic(%s) = %t", path, got)
		}
	}
}
