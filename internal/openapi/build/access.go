package build

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/document"
	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
)

// credentials returns where the document's API keys go.
func credentials(root *tree.Node) (keys []artifact.Param) {
	for _, written := range root.Get("components", "securitySchemes").Members() {
		scheme, _ := document.Follow(written)
		key := artifact.Param{Name: scheme.Str("name"), In: strings.ToLower(scheme.Str("in"))}
		if !strings.EqualFold(scheme.Str("type"), "apiKey") || key.Name == "" || key.In == artifact.InPath {
			continue
		}
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// scopes returns the sets of scopes that permit an operation, or nil if it names no scope.
func (b *builder) scopes(op operation) (alternatives [][]string) {
	for _, requirement := range cmp.Or(op.node.Get("security"), b.root.Get("security")).Items() {
		var all []string
		for _, scopes := range requirement.Members() {
			all = append(all, scopes.Strs()...)
		}
		slices.Sort(all)
		all = slices.Compact(all)
		if !slices.ContainsFunc(alternatives, func(other []string) bool { return slices.Equal(other, all) }) {
			alternatives = append(alternatives, all)
		}
	}
	if !slices.ContainsFunc(alternatives, func(all []string) bool { return len(all) > 0 }) {
		return nil
	}
	return alternatives
}

// serverURLs returns the servers of the operation, or else of its path, or else of the
// document. Their variables are replaced by their defaults.
func (b *builder) serverURLs(op operation) ([]string, error) {
	var urls []string
	for _, from := range []*tree.Node{op.node, op.item, b.root} {
		for _, written := range from.Get("servers").Items() {
			server, err := decode[openapi3.Server]("a server", written.Only("url"))
			if err != nil {
				return nil, err
			}
			urls = append(urls, withDefaults(strings.TrimSpace(server.URL), written.Get("variables")))
		}
		if urls != nil {
			break
		}
	}
	return urls, nil
}

func withDefaults(template string, variables *tree.Node) string {
	return artifact.Variable.ReplaceAllStringFunc(template, func(variable string) string {
		name := variable[1 : len(variable)-1]
		if value := variables.Get(name, "default"); value != nil {
			return value.Str()
		}
		return variable
	})
}

// server returns the first server that the document names for an operation. It
// prefers https if the same server is offered both ways.
func (b *builder) server(op operation) (string, error) {
	urls, err := b.serverURLs(op)
	if err != nil {
		return "", err
	}
	first := cmp.Or(append(urls, "/")...)
	if secure := strings.Replace(first, "http://", "https://", 1); slices.Contains(urls, secure) {
		first = secure
	}

	// A relative server starts from where the document was found.
	base, err := url.Parse(b.URL)
	if err == nil && b.URL != "" && !strings.Contains(first, "{") {
		if absolute, err := base.Parse(first); err == nil {
			return absolute.String(), nil
		}
	}
	if strings.HasPrefix(first, "//") {
		return "https:" + first, nil
	}
	return first, nil
}
