package route

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
)

const (
	// maxSegments bounds the ways in which variables that span can share a path.
	maxSegments = 48
	// maxPath is what common servers take of a request line.
	maxPath = 8 << 10
	// maxDecodings is how often a chain of proxies might decode one path.
	maxDecodings = 4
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

// readings returns the segments of an encoded path as the strictest server
// reads them, and then as more lenient ones might: those that decode before they
// split or more than once, take \ for /, drop ;parameters, or trim spaces.
func readings(encoded string) ([][]string, error) {
	if len(encoded) > maxPath {
		return nil, errLong
	}
	strict := strings.FieldsFunc(encoded, func(r rune) bool { return r == '/' })
	all := [][]string{strict}
	for i, s := range strict {
		strict[i] = Unescape(s)
	}
	add := func(reading []string) {
		if !slices.ContainsFunc(all, func(other []string) bool { return slices.Equal(other, reading) }) {
			all = append(all, reading)
		}
	}
	for text, round := encoded, 0; strings.ContainsAny(text, `%;\`); round++ {
		decoded := escapePattern.ReplaceAllStringFunc(text, Unescape)
		if round == maxDecodings {
			return nil, errors.New("the path is encoded too many times over")
		}
		add(strings.FieldsFunc(decoded, func(r rune) bool { return r == '/' }))
		add(lenient(decoded))
		if decoded == text {
			break
		}
		text = decoded
	}
	for _, reading := range all {
		switch {
		case len(reading) > maxSegments:
			return nil, errLong
		case slices.Contains(reading, ".") || slices.Contains(reading, ".."):
			return nil, errDots
		case slices.ContainsFunc(reading, func(s string) bool { return strings.ContainsFunc(s, unicode.IsControl) }):
			return nil, errControl
		}
	}
	return all, nil
}

func lenient(decoded string) (segments []string) {
	for s := range strings.FieldsFuncSeq(decoded, func(r rune) bool { return r == '/' || r == '\\' }) {
		s, _, _ = strings.Cut(s, ";")
		if s = strings.TrimSpace(s); s != "" {
			segments = append(segments, s)
		}
	}
	return segments
}

// Check returns nil only if no reading of an encoded path, made from a route's
// template, leads to another operation.
func (r *Router) Check(route *artifact.Route, encoded string) error {
	own := r.templates[route]
	if !slices.ContainsFunc(own.segments, func(s segment) bool { return s.rank != literal }) {
		return nil // the caller had no say in it
	}
	all, err := readings(encoded)
	if err != nil {
		return err
	}
	// Some routers take the end of /users/me.json for a format.
	if strict := all[0]; len(strict) > 0 && own.segments[len(own.segments)-1].rank == variable {
		last := strict[len(strict)-1]
		if stem := strings.TrimSuffix(last, path.Ext(last)); stem != last && stem != "" {
			all = append(all, append(slices.Clone(strict[:len(strict)-1]), stem))
		}
	}
	for _, reading := range all {
		found := r.candidates(route.Method, reading)
		if route.Method == "HEAD" { // which most routers answer with the handler of GET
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

// Worst returns the operation of the highest level that an encoded path could run, or nil.
func (r *Router) Worst(method, encoded string) (worst *artifact.Route, err error) {
	all, err := readings(encoded)
	for _, reading := range all {
		for _, c := range r.candidates(method, reading) {
			if worst == nil || c.route.Level > worst.Level {
				worst = c.route
			}
		}
	}
	return worst, err
}
