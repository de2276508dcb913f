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
		if strings.EqualFold(scheme.Str("type"), "apiKey") && key.Name != "" && key.In != artifact.InPath && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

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

// server returns the first that the document names for an operation, with its
// variables at their defaults, and over https if that is offered too.
func (b *builder) server(op operation) (string, error) {
	var urls []string
	for _, from := range []*tree.Node{op.node, op.item, b.root} {
		if urls != nil {
			break
		}
		for _, written := range from.Get("servers").Items() {
			server, err := decode[openapi3.Server]("a server", written.Only("url"))
			if err != nil {
				return "", err
			}
			urls = append(urls, artifact.Variable.ReplaceAllStringFunc(strings.TrimSpace(server.URL), func(variable string) string {
				if value := written.Get("variables", variable[1:len(variable)-1], "default"); value != nil {
					return value.Str()
				}
				return variable
			}))
		}
	}
	first := cmp.Or(append(urls, "/")...)
	if secure := strings.Replace(first, "http://", "https://", 1); slices.Contains(urls, secure) {
		first = secure
	}
	if base, err := url.Parse(b.URL); err == nil && b.URL != "" && !strings.Contains(first, "{") {
		if absolute, err := base.Parse(first); err == nil {
			return absolute.String(), nil
		}
	}
	if strings.HasPrefix(first, "//") {
		return "https:" + first, nil
	}
	return first, nil
}
