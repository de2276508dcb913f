package build

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
)

// products groups the tools for products.json, largest group first.
func (b *builder) products(ops []operation) []artifact.Product {
	products := map[string]artifact.Product{}
	for _, op := range ops {
		if op.Tool != "" {
			name := cmp.Or(op.tag(), area(op.Path))
			products[name] = artifact.Product{Name: name, Operations: products[name].Operations + 1}
		}
	}
	for _, tag := range b.root.Get("tags").Items() {
		if p, used := products[tag.Str("name")]; used {
			p.Description = tag.Str("description")
			products[p.Name] = p
		}
	}
	return slices.SortedFunc(maps.Values(products), func(a, b artifact.Product) int {
		return cmp.Or(b.Operations-a.Operations, strings.Compare(a.Name, b.Name))
	})
}

// area returns the first segment of a path that says what it is about.
func area(path string) string {
	for segment := range strings.SplitSeq(path, "/") {
		isVersion := strings.Trim(segment, "v0123456789.") == ""
		if !isVersion && segment != "api" && !strings.ContainsAny(segment, "{#?") {
			return segment
		}
	}
	return "other"
}
