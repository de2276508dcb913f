package merge

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/yosida95/uritemplate/v3"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

const (
	// resourcesAge is how long lists of resources route reads before they are asked for again.
	resourcesAge = 30 * time.Second
)

// serverOfResource returns the one server that has a URI. It never tries several.
func (c *client) serverOfResource(ctx context.Context, uri string) (*server, error) {
	var owners []*server
	err := c.withView(func(v *view) error {
		owners = c.resourceOwners(ctx, v, uri)
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(owners) == 1:
		return owners[0], nil
	case len(owners) > 1:
		return nil, wire.Errorf(http.StatusOK, wire.CodeInvalidParams,
			"Refused. The resource %.200q could be that of the servers %s. "+
				"To choose one, connect with ?servers=<name> on the URL. Nothing was sent to any server.",
			uri, strings.Join(namesOf(owners), " or "))
	}
	notFound := wire.Errorf(http.StatusOK, wire.CodeNoResource, "Resource not found: no server has %.200q.", uri)
	notFound.Data = rawjson.Object(rawjson.M("uri", rawjson.Quote(uri)))
	if c.Modern() {
		notFound.Code = wire.CodeInvalidParams
	}
	return nil, notFound
}

func (c *client) resourceOwners(ctx context.Context, v *view, uri string) []*server {
	if len(c.wanted) == 1 {
		return c.wanted
	}
	kinds := []kind{resourceList, templateList}
	if strings.HasPrefix(uri, "ui://") {
		kinds = append(kinds, toolList)
	}
	claims := func(s *server) bool {
		return v.hasLink(s, uri) || slices.ContainsFunc(kinds, func(k kind) bool {
			return c.known(ctx, v, s, k).claims(uri)
		})
	}

	// A server that is in trouble keeps its claims, and delays nobody else's resource.
	c.gatherKinds(ctx, v, kinds, func(s *server, known *snapshot) bool {
		return !s.troubled.Load() && (known == nil || time.Since(known.made) > resourcesAge)
	})
	if owners := filter(c.wanted, claims); owners != nil {
		return owners
	}
	c.gatherKinds(ctx, v, kinds, func(*server, *snapshot) bool { return true })
	if owners := filter(c.wanted, claims); owners != nil {
		return owners
	}

	scheme, _, _ := strings.Cut(uri, ":")
	owners := filter(c.wanted, func(s *server) bool {
		return slices.ContainsFunc(kinds, func(k kind) bool { return c.known(ctx, v, s, k).usesScheme(scheme) })
	})
	if owners != nil {
		return owners
	}
	// A server need not list its resources. If it alone has any, there is no doubt.
	owners = filter(c.wanted, func(s *server) bool {
		known := c.known(ctx, v, s, resourceList)
		return known == nil || !known.unsupported
	})
	if len(owners) == 1 {
		return owners
	}
	return nil
}

// gatherKinds is gather for several kinds of list at once, from the servers that need it.
func (c *client) gatherKinds(ctx context.Context, v *view, kinds []kind, needs func(*server, *snapshot) bool) {
	var waiting sync.WaitGroup
	for _, k := range kinds {
		servers := filter(c.wanted, func(s *server) bool { return needs(s, c.known(ctx, v, s, k)) })
		if servers != nil {
			waiting.Go(func() { c.gather(ctx, v, k, servers) })
		}
	}
	waiting.Wait()
}

// claims reports whether a list has a URI: as a resource, by a template, or as a tool's app.
func (s *snapshot) claims(uri string) bool {
	if s == nil {
		return false
	}
	if slices.Contains(s.uris(), uri) {
		return true
	}
	return s.kind == templateList && slices.ContainsFunc(s.uris(), func(text string) bool {
		template, err := uritemplate.New(text)
		return err == nil && template.Regexp().MatchString(uri)
	})
}

func (s *snapshot) usesScheme(scheme string) bool {
	return s != nil && slices.ContainsFunc(s.uris(), func(uri string) bool {
		own, _, _ := strings.Cut(uri, ":")
		return strings.EqualFold(own, scheme)
	})
}

// urisIn returns the URIs or templates that a list names.
func urisIn(s *snapshot) []string {
	var uris []string
	for _, item := range s.items {
		uris = append(uris, cmp.Or(rawjson.Text(item, "uri"), rawjson.Text(item, "uriTemplate")))
	}
	if s.tools == nil {
		return uris
	}
	for _, tool := range s.tools.Tools() {
		meta := rawjson.Get(tool.Raw, "_meta")
		for _, path := range [][]string{{"ui", "resourceUri"}, {"ui/resourceUri"}, {"openai/outputTemplate"}} {
			if uri := rawjson.Text(meta, path...); uri != "" {
				uris = append(uris, uri)
			}
		}
	}
	return uris
}
