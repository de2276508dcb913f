package route

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
)

const (
	// maxSegments bounds the ways in which variables that span can share a path.
	maxSegments = 48
	// maxPath is what common servers take of a request line.
	maxPath = 8 << 10
	// maxReadings is more than a value makes that is not built to mislead.
	maxReadings = 32
)

var (
	errDots    = errors.New(`a path cannot hold the segments "." or "..", in any spelling`)
	errControl = errors.New("a path cannot hold control characters")
	errLong    = fmt.Errorf("the path is over the limit of %d bytes or %d segments", maxPath, maxSegments)

	escapePattern = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
)

// RivalError says that a path could run another operation than the one meant.
type RivalError struct{ Rival *artifact.Route }

func (e *RivalError) Error() string {
	text := fmt.Sprintf("the API could take that path for another operation, %s %s", e.Rival.Method, e.Rival.Path)
	if e.Rival.Tool != "" {
		text += ". To run that one, call " + e.Rival.Tool
	}
	return text
}

// habits are what some server or proxy does to a path before it is routed.
var habits = []func(string) string{
	func(p string) string { return escapePattern.ReplaceAllStringFunc(p, Unescape) },
	func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
	eachSegment(strings.TrimSpace),
	eachSegment(func(s string) string { return strings.Split(s, ";")[0] }),
}

func eachSegment(change func(string) string) func(string) string {
	return func(p string) string {
		all := segments(p)
		for i := range all {
			all[i] = change(all[i])
		}
		return "/" + strings.Join(all, "/")
	}
}

func segments(p string) []string {
	return strings.FieldsFunc(p, func(r rune) bool { return r == '/' })
}

// readings returns the segments of an encoded path as the standard has them,
// and then as any sequence of habits would.
func readings(encoded string) ([][]string, error) {
	if len(encoded) > maxPath {
		return nil, errLong
	}
	all := [][]string{segments(encoded)}
	for i, s := range all[0] {
		all[0][i] = Unescape(s)
	}
	for texts, i := []string{encoded}, 0; i < len(texts) && strings.ContainsAny(encoded, `%;\ `); i++ {
		for _, habit := range habits {
			if text := habit(texts[i]); !slices.Contains(texts, text) {
				texts, all = append(texts, text), append(all, segments(text))
			}
		}
		if len(texts) > maxReadings {
			return nil, errors.New("servers could read that path in too many ways")
		}
	}
	for _, reading := range all {
		switch {
		case len(reading) > maxSegments:
			return nil, errLong
		case slices.Contains(reading, ".") || slices.Contains(reading, ".."):
			return nil, errDots
		case slices.ContainsFunc(reading, func(s string) bool { return strings.ContainsFunc(s, isControl) }):
			return nil, errControl
		}
	}
	return all, nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// withoutFormat returns a reading less what some routers take for a format, as
// in /users/me.json, or nil if it has none.
func withoutFormat(reading []string) []string {
	if len(reading) == 0 {
		return nil
	}
	rest, last := slices.Clip(reading[:len(reading)-1]), reading[len(reading)-1]
	switch stem := strings.TrimSuffix(last, path.Ext(last)); {
	case last == ".json" || last == ".xml":
		return rest
	case stem != last && stem != "":
		return append(rest, stem)
	}
	return nil
}

// Check returns nil only if no reading of an encoded path, made from a route's
// template, leads to another operation.
func (r *Router) Check(route *artifact.Route, encoded string) error {
	own := r.templates[route]
	if !slices.ContainsFunc(own.segments, func(s segment) bool { return s.rank != literal }) {
		return nil // the caller had no say in it
	}
	return r.check(own, encoded, own.segments[len(own.segments)-1].rank == variable)
}

// CheckRedirect is Check for a path that need not fit the route's template.
func (r *Router) CheckRedirect(route *artifact.Route, encoded string) error {
	return r.check(r.templates[route], encoded, true)
}

// check tries the path without a format's suffix too, if its end is free to have one.
func (r *Router) check(own *template, encoded string, freeEnd bool) error {
	all, err := readings(encoded)
	if err != nil {
		return err
	}
	if freeEnd {
		for _, reading := range all {
			if bare := withoutFormat(reading); slices.Contains(bare, ".") || slices.Contains(bare, "..") {
				return errDots
			} else if bare != nil {
				all = append(all, bare)
			}
		}
	}
	for _, reading := range all {
		found := append(r.candidates(own.route.Method, reading), r.candidates(artifact.AnyMethod, reading)...)
		if own.route.Method == "HEAD" { // which most routers answer with the handler of GET
			found = append(found, r.candidates("GET", reading)...)
		}
		if rival := own.rival(found); rival != nil {
			return &RivalError{rival}
		}
	}
	return nil
}

// rival returns a candidate that some router could prefer. Two templates of one
// shape are told apart by the API in ways of its own, and pass if the other is no worse.
func (t *template) rival(found []candidate) *artifact.Route {
	for _, other := range found {
		beaten := func(own candidate) bool {
			return own.template == t && !other.closer(own) && (own.closer(other) || other.route.Level <= t.route.Level)
		}
		if other.template != t && !slices.ContainsFunc(found, beaten) {
			return other.route
		}
	}
	return nil
}
