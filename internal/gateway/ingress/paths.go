package ingress

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// CleanPath checks an endpoint's path or alias, and drops its trailing slash.
func CleanPath(p string) (string, error) {
	if p != "/" {
		p = strings.TrimSuffix(p, "/")
	}
	if !plainPath(p) || strings.ContainsAny(p, "*?#{} \"") {
		return "", fmt.Errorf("%q is not a plain path such as /mcp", p)
	}
	return p, nil
}

// plainPath reports whether every server would read p as the same path.
func plainPath(p string) bool {
	clean := path.Clean(p)
	return strings.HasPrefix(p, "/") && (p == clean || p == clean+"/" && clean != "/") &&
		!strings.ContainsFunc(p, func(r rune) bool { return r < ' ' || strings.ContainsRune(`\;%`, r) })
}

// Public is the paths that later handlers may serve. One that ends in * is a prefix.
type Public []string

// ParsePublic checks a list of public paths.
func ParsePublic(paths []string) (Public, error) {
	for _, p := range paths {
		if stem := strings.TrimSuffix(p, "*"); !plainPath(stem) || strings.Contains(stem, "*") {
			return nil, fmt.Errorf("public %s: give a path such as /healthz, or a prefix such as /assets/*", p)
		}
	}
	return paths, nil
}

// Has reports whether a request's path is public.
func (ps Public) Has(p string) bool {
	return plainPath(p) && slices.ContainsFunc(ps, func(public string) bool {
		stem, prefix := strings.CutSuffix(public, "*")
		return p == stem || prefix && strings.HasPrefix(p, stem)
	})
}

// PublicRequest returns a request to a public path as later handlers may have it: one
// that cannot carry an MCP message. For any other verb it answers, and returns nil.
func PublicRequest(w http.ResponseWriter, r *http.Request) *http.Request {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		Refuse(w, http.StatusMethodNotAllowed, "A public path takes only GET and HEAD.")
		return nil
	}
	out := r.WithContext(r.Context())
	out.Body = http.NoBody
	out.ContentLength = 0
	out.TransferEncoding = nil
	out.Header = http.Header{}
	for name, values := range r.Header {
		if upstream.IsForwardedHeader(name) || isFetchHeader(name) {
			out.Header[name] = values
		}
	}
	return out
}

// isFetchHeader reports whether a header only says which form or part of a file is wanted.
func isFetchHeader(name string) bool {
	return name == "Accept" || name == "Accept-Encoding" || name == "Range" || strings.HasPrefix(name, "If-")
}
