package codemode

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// revision changes with the document, since an operation can move while its tool stays the same.
func (d *apiDialect) revision() uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, r := range d.server.Build().Routes {
		maphash.WriteComparable(&h, [...]string{r.Tool, r.Method, r.Path})
	}
	return h.Sum64()
}

func (d *apiDialect) findables(visible []*toolsfilter.Tool) []findable {
	routes := map[string]*artifact.Route{}
	for _, r := range d.server.Build().Routes {
		routes[r.Tool] = r
	}
	findables := make([]findable, len(visible))
	for i, t := range visible {
		route := routes[t.Name]
		if route == nil { // the document has changed since the list was made
			route = new(artifact.Route)
		}
		findables[i] = findable{
			name:    t.Name,
			context: route.Method + " " + route.Path,
			call:    fmt.Sprintf(".request({ method: %q, path: %s })", route.Method, rawjson.Quote(route.Path)),
			schemas: func() []rawjson.Member { return requestSchemas(route, rawjson.Get(t.Listed, "inputSchema")) },
		}
	}
	return findables
}

// requestSchemas puts a tool's arguments in the terms of codemode.request.
func requestSchemas(route *artifact.Route, inputSchema []byte) []rawjson.Member {
	properties := rawjson.Get(inputSchema, "properties")
	required := rawjson.Elements(rawjson.Get(inputSchema, "required"))
	argument := func(name string, members ...rawjson.Member) []byte {
		isRequired := slices.ContainsFunc(required, func(quoted []byte) bool {
			text, _ := rawjson.String(quoted)
			return text == name
		})
		return rawjson.Object(append(members,
			rawjson.M("required", rawjson.Bool(isRequired)),
			rawjson.M("schema", rawjson.Get(properties, name)),
		)...)
	}

	var parameters [][]byte
	for _, p := range route.Params {
		// The others are the operator's to give.
		if p.Arg != "" && p.In != artifact.InCookie && rawjson.Get(properties, p.Arg) != nil {
			name, in := rawjson.M("name", rawjson.Quote(p.Name)), rawjson.M("in", rawjson.Quote(p.In))
			parameters = append(parameters, argument(p.Arg, name, in))
		}
	}
	var body []byte
	if route.Body != nil {
		body = argument(artifact.BodyArg, rawjson.M("contentTypes", rawjson.Strings(route.Body.MediaTypes)))
	}
	return []rawjson.Member{
		rawjson.M("parameters", rawjson.Array(parameters...)),
		rawjson.M("body", body),
		rawjson.M("$defs", rawjson.Get(inputSchema, "$defs")),
	}
}
