package caddymodule

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/admin/status"
	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/gateway/lock"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ratelimit"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

const defaultEndpoint = "/mcp"

// reservedPaths are the authorization server's and the pages'.
var reservedPaths = []string{"/authorize", "/token", "/register", "/revoke", "/callback", "/jwks.json", "/account", "/approve", status.Path}

// site is a handler's config once it has been checked. Making one starts nothing.
type site struct {
	url       string
	admins    policy.Who
	origins   ingress.Origins
	public    ingress.Public
	endpoints []*endpoint
	paths     map[string]*endpoint  // by every spelling of its path and aliases
	locks     map[string]*lock.File // by path
}

type endpoint struct {
	path    string
	aliases []string
	serving Serving
	policy  *policy.Policy
	hints   map[string]time.Duration
	limits  []ratelimit.Limit
	lock    *lock.File // or nil

	gate     *gate.Gate
	front    *ingress.Endpoint
	scripts  *ingress.Endpoint // nil where code mode is off
	activity *status.Activity
}

// newSite checks everything that can be checked without starting anything.
func (h *Handler) newSite(publicURL string, resolve resolver) (s *site, err error) {
	s = &site{paths: map[string]*endpoint{}, locks: map[string]*lock.File{}}
	s.url, err = oauthsrv.CanonicalIssuer(publicURL)
	if err != nil {
		return nil, err
	}
	u, _ := url.Parse(s.url)
	s.origins, err = ingress.ParseOrigins(append([]string{u.Hostname()}, h.Origins...))
	if err != nil {
		return nil, err
	}
	s.public, err = ingress.ParsePublic(h.Public)
	if err != nil {
		return nil, err
	}
	admins, err := resolve.all(h.Admins)
	if err == nil {
		s.admins, err = policy.ParseWho(append(admins, "owner"), h.issuers())
	}
	if err != nil {
		return nil, fmt.Errorf("%sadmin: %w", h.adminSource, err)
	}
	if h.MaxBody < 0 {
		return nil, errors.New("max_body is negative")
	}
	configs := h.Endpoints
	if len(configs) == 0 {
		configs = []Endpoint{{Path: defaultEndpoint, source: h.source}}
	}
	// An endpoint's ceilings replace the top level's, which must be sound all the same.
	if _, err = (Serving{Config: policy.Config{Ceilings: h.Ceilings}}).compile(&h.SignIn, resolve); err != nil {
		return nil, err
	}
	for _, cfg := range configs {
		ep := &endpoint{serving: h.with(cfg.Serving)}
		if err = s.add(ep, cfg); err == nil {
			err = s.pin(ep, resolve)
		}
		if err != nil {
			return nil, fmt.Errorf("%sendpoint %s: %w", cfg.source, cfg.Path, err)
		}
		ep.policy, err = ep.serving.compile(&h.SignIn, resolve)
		if err != nil {
			return nil, err
		}
		if err = ep.resolveChecks(h.Off); err != nil {
			return nil, fmt.Errorf("%s%w", cfg.source, err)
		}
	}
	return s, nil
}

// pin gives the endpoint's policy its lock file, which is not read yet.
func (s *site) pin(ep *endpoint, resolve resolver) error {
	if ep.serving.Lock == "" {
		return nil
	}
	path, err := resolve(ep.serving.Lock)
	if err != nil || path == "" {
		return fmt.Errorf("lock %s names no file: set its variable", ep.serving.Lock)
	}
	if s.locks[path] == nil {
		s.locks[path] = lock.NewFile(path)
	}
	ep.lock = s.locks[path]
	ep.serving.Pins = ep.lock.Pins(ep.path)
	return nil
}

func (ep *endpoint) resolveChecks(signInOff bool) (err error) {
	ep.hints, err = ep.serving.cacheHints()
	if err != nil {
		return err
	}
	ep.limits = make([]ratelimit.Limit, len(ep.serving.RateLimits))
	for i, limit := range ep.serving.RateLimits {
		ep.limits[i], err = limit.resolve()
		if err != nil {
			return err
		}
	}
	switch c := ep.serving.Confirm; {
	case c == nil:
		return nil
	case c.Browser && signInOff:
		return errors.New("`confirm … browser` needs people to sign in to /approve, and sign_in is off: drop `browser`, or turn sign_in on")
	default:
		return c.check()
	}
}

func (s *site) add(ep *endpoint, cfg Endpoint) error {
	for i, written := range append([]string{cfg.Path}, cfg.Aliases...) {
		path, err := ingress.CleanPath(written)
		switch {
		case err != nil:
			return err
		case s.paths[path] != nil:
			return fmt.Errorf("%s is served twice: give each endpoint paths of its own", path)
		case slices.Contains(reservedPaths, path) || strings.Contains(path+"/", "/.well-known/"):
			return fmt.Errorf("%s belongs to the gate's own sign-in and pages: choose another path", path)
		case slices.Contains(s.public, path):
			return fmt.Errorf("%s is also a public path, but an endpoint always needs a token: drop it from `public`", path)
		case i == 0:
			ep.path = path
		default:
			ep.aliases = append(ep.aliases, path)
		}
		s.paths[path], s.paths[strings.TrimSuffix(path, "/")+"/"] = ep, ep
	}
	s.endpoints = append(s.endpoints, ep)
	return nil
}

// isPublic reports whether a path may go to later handlers. Many routers ignore
// case, so a public prefix must not let another spelling of an endpoint through.
func (s *site) isPublic(path string) bool {
	for served := range s.paths {
		if strings.EqualFold(served, path) {
			return false
		}
	}
	return s.public.Has(path)
}

// isPublicWellKnown reports whether the operator has named a well-known path,
// such as security.txt, that the authorization server would answer with 404.
func (s *site) isPublicWellKnown(path string) bool {
	return slices.Contains(s.public, path) && strings.Contains(path, "/.well-known/") &&
		!strings.Contains(path, "/oauth-") && !strings.Contains(path, "/openid-")
}

func (s *site) urls() []string {
	urls := make([]string, len(s.endpoints))
	for i, ep := range s.endpoints {
		urls[i] = s.url + ep.path
	}
	return urls
}
