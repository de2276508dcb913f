package caddymodule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/caddy-reach/caddy-reach/policy"
)

var (
	serverNamePattern = regexp.MustCompile(`^[a-z0-9-]{1,24}$`)
	prefixPattern     = regexp.MustCompile(`^[A-Za-z0-9_-]{1,24}$`)
)

var (
	errNestedServer = errors.New("a `server` block cannot be nested here: " +
		"move it to the top level of `mcp`, or of an `endpoint`")
	errUpstreamBesideServers = errors.New("`upstream` cannot stand beside `server` blocks: " +
		"move it into a `server <name>` block of its own")
)

// Server is one of several servers that an endpoint serves as one.
type Server struct {
	// Name is 1 to 24 lower-case letters, digits and hyphens, and unique at its endpoint.
	Name string `json:"name"`
	// Prefix starts the listed names of its tools and prompts, or is "off". Default: Name.
	Prefix string `json:"prefix,omitempty"`
	// Serving must have an upstream. It adds to the endpoint's, and its ceilings replace the endpoint's.
	Serving

	source string // its place in a Caddyfile, for errors
}

// prefix returns the prefix in force, which is "" if it is off.
func (s Server) prefix() string {
	if strings.EqualFold(s.Prefix, "off") {
		return ""
	}
	return cmp.Or(s.Prefix, s.Name)
}

func checkServerName(name string) error {
	if serverNamePattern.MatchString(name) {
		return nil
	}
	return fmt.Errorf("%q cannot be a server's name: use 1 to 24 lower-case letters, digits and hyphens, "+
		"as in `server issue-tracker`", name)
}

func checkPrefix(prefix string) error {
	if prefixPattern.MatchString(prefix) {
		return nil
	}
	return fmt.Errorf("%q cannot be a prefix: use 1 to 24 letters, digits, underscores and hyphens, "+
		"or write `prefix off`", prefix)
}

// checkServers checks the servers that are written in one place, whether or not an endpoint serves them.
func (s Serving) checkServers() error {
	for i, server := range s.Servers {
		if s.UpstreamRaw != nil {
			return atSource(server.source, errUpstreamBesideServers)
		}
		if err := server.check(s.Servers[:i]); err != nil {
			return atSource(server.source, err)
		}
	}
	return nil
}

func (s Server) check(earlier []Server) error {
	if err := checkServerName(s.Name); err != nil {
		return err
	}
	if err := checkPrefix(cmp.Or(s.Prefix, s.Name)); err != nil {
		return fmt.Errorf("server %s: %w", s.Name, err)
	}
	if len(s.Servers) > 0 {
		return fmt.Errorf("server %s: %w", s.Name, errNestedServer)
	}
	for _, other := range earlier {
		if other.Name == s.Name {
			return fmt.Errorf("server %s is defined twice: give each server a name of its own", s.Name)
		}
		if s.prefix() != "" && other.prefix() == s.prefix() {
			return fmt.Errorf("the servers %s and %s both have the prefix %s: give one of them another `prefix`",
				other.Name, s.Name, s.prefix())
		}
	}
	if s.UpstreamRaw == nil {
		return fmt.Errorf("server %s has no upstream: give it a line such as `upstream https://example.com/mcp`",
			s.Name)
	}
	return nil
}

// checkInherited refuses a top-level server whose ceilings would override an endpoint's lower
// ones. A server's replace all others, so an endpoint that looks read-only would not be.
func (e Endpoint) checkInherited(server Server) error {
	if len(e.Ceilings) == 0 {
		return nil
	}
	for _, rule := range server.Ceilings {
		if lowestCeiling(e.Ceilings).Below(rule.Ceiling) {
			err := fmt.Errorf("server %s has `ceiling %s`, which would replace the lower ceiling of endpoint %s: "+
				"give that endpoint `server` blocks of its own, or move this line out of the block",
				server.Name, rule.Ceiling, e.Path)
			return atSource(rule.Source, err)
		}
	}
	return nil
}

func lowestCeiling(rules []policy.CeilingRule) policy.Ceiling {
	lowest := rules[0].Ceiling
	for _, rule := range rules {
		if rule.Ceiling.Below(lowest) {
			lowest = rule.Ceiling
		}
	}
	return lowest
}
