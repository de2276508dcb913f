// Package caddymodule wires the gate and its authorization server into Caddy:
// the mcp directive and its JSON, metrics, the audit log and `caddy mcp`.
package caddymodule

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
)

func init() { caddy.RegisterModule(new(Handler)) }

// Handler puts sign-in and a reach ceiling in front of an MCP server. On its
// site, only the endpoints and the public paths reach later handlers.
type Handler struct {
	// PublicURL is where clients reach this site: https, or http on loopback,
	// with no path. Every URL that the gate hands out is made from it.
	PublicURL string `json:"public_url"`

	SignIn

	// Admins may see /status, and approve the calls of keys and of trusted
	// issuers' tokens. The owner always is one.
	Admins []string `json:"admins,omitempty"`

	// Origins are the exact host names whose pages may use the endpoints,
	// besides loopback and the host of PublicURL.
	Origins []string `json:"origins,omitempty"`

	// Public are the paths that later handlers get with no token, as bodiless
	// GET or HEAD requests. One that ends in * is a prefix.
	Public []string `json:"public,omitempty"`

	// MaxBody is the largest MCP request, in bytes. Default: 16 MiB.
	MaxBody int64 `json:"max_body,omitempty"`

	// Serving applies to every endpoint.
	Serving

	// Endpoints are the MCP endpoints. Default: one, at /mcp.
	Endpoints []Endpoint `json:"endpoints,omitempty"`

	source, adminSource string // places in a Caddyfile, for errors

	pages   map[string]http.Handler
	site    *site
	access  *access
	startup *startup
	streams ingress.Streams
	// nextHost is the Host of requests to later handlers, or nil for the client's own.
	nextHost *string
	// nextCredentials is what later handlers tell the upstream.
	nextCredentials *credential.Source
	// firstRequest does, once, what needs the later handlers to be provisioned.
	firstRequest func()
}

// CaddyModule returns the Caddy module information.
func (*Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.mcp", New: func() caddy.Module { return new(Handler) }}
}

// Provision checks the config. The gate starts, and first writes to its store,
// once Caddy has accepted the whole config.
func (h *Handler) Provision(ctx caddy.Context) error {
	if err := h.provision(ctx); err != nil {
		return fmt.Errorf("mcp %s: %w", h.PublicURL, err)
	}
	return nil
}

// ServeHTTP answers every request to the site.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !h.startup.await(w, r) {
		return nil
	}
	h.firstRequest()
	switch path, ep := r.URL.Path, h.site.paths[r.URL.Path]; {
	case ep != nil:
		way := ep.frontFor(r.URL)
		if r.URL.RawQuery != "" {
			path += "?" + r.URL.RawQuery // clients check that the resource's metadata names their very URL
		}
		// A query could change which tools the upstream has, behind the gate's back.
		r.URL.Path, r.URL.RawPath, r.URL.RawQuery, r.RequestURI = ep.path, "", "", ep.path
		dropGateCookies(r.Header)
		ctx := r.Context()
		if ep.serving.UpstreamRaw == nil {
			ctx = withNext(w, r, next)
		}
		way.Serve(ctx, w, r, path)
	case h.pages[path] != nil:
		h.pages[path].ServeHTTP(w, r)
	case h.access.server != nil && h.access.server.Handles(path) && !h.site.isPublicWellKnown(path):
		h.access.server.ServeHTTP(w, r)
	case h.site.isPublic(path):
		// Placeholders still read this header, which may hold the gate's own credentials.
		dropGateCookies(r.Header)
		if h.access.server != nil {
			delete(r.Header, "Authorization")
		}
		r = ingress.PublicRequest(w, r)
		if r != nil {
			h.setNextHost(r)
			return next.ServeHTTP(w, r)
		}
	case h.site.paths[originalPath(r)] != nil:
		ingress.Refuse(w, http.StatusInternalServerError, "A rewrite before mcp has changed this endpoint's path. The operator must move it into reverse_proxy or a handle block.")
	default:
		ingress.Refuse(w, http.StatusNotFound, "Nothing is served at this path. MCP is at "+strings.Join(h.site.urls(), ", ")+".")
	}
	return nil
}

func originalPath(r *http.Request) string {
	path, _ := replacer(r).GetString("http.request.orig_uri.path")
	return path
}

// Cleanup ends idle streams, so that their clients come back under the new
// config. Calls in progress finish.
func (h *Handler) Cleanup() error {
	h.streams.Close()
	if h.startup != nil {
		h.startup.running.Wait()
	}
	if h.access == nil {
		return nil
	}
	return h.access.close()
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddy.CleanerUpper          = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
