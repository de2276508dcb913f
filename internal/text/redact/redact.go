// Package redact removes credentials from text and from JSON messages, however
// they are escaped and wherever a message is cut into pieces.
package redact

import (
	"cmp"
	"slices"
	"strings"
)

// Mark stands in the place of a credential.
const Mark = "[redacted]"

// MinLength is the length below which removing a value would garble ordinary text.
const MinLength = 6

// Secrets is a set of values to remove. A nil *Secrets is empty. It does not
// change once made, and is safe for concurrent use.
type Secrets struct {
	patterns []pattern
	// longest bounds the bytes that a spelling of any secret can take.
	longest int
	// numeric is true if a secret could appear outside a JSON string.
	numeric bool
}

// New returns the set of those values that are long enough, or nil if none is.
func New(values ...string) *Secrets {
	var empty *Secrets
	return empty.With(values...)
}

// With returns the set with more values.
func (s *Secrets) With(values ...string) *Secrets {
	var next Secrets
	if s != nil {
		next = *s
		next.patterns = slices.Clip(s.patterns)
	}
	for _, value := range values {
		// A log shows a value of several lines one line at a time.
		for line := range strings.Lines(value) {
			next.add(strings.TrimSpace(line))
		}
	}
	if len(next.patterns) == 0 {
		return nil
	}
	return &next
}

func (s *Secrets) add(value string) {
	added := newPattern(value)
	known := slices.ContainsFunc(s.patterns, func(p pattern) bool { return p.text == added.text })
	if len(value) < MinLength || added.text == "" || known {
		return
	}
	s.patterns = append(s.patterns, added)
	s.longest = max(s.longest, len(value)*maxSpelling)
	s.numeric = s.numeric || strings.Trim(added.text, numberBytes) == ""
}

// span is the place of a secret in some data.
type span struct{ start, end int }

// find returns the places of all secrets, in order. Those that overlap are
// joined, so that removing one leaves no part of another in view.
func (s *Secrets) find(data []byte, inJSON bool) []span {
	disguised := hasEscapedAlphanumeric(data)
	var found []span
	for _, p := range s.patterns {
		if disguised || index(data, p.anchor) >= 0 {
			found = p.appendMatches(found, data, inJSON)
		}
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := found[:0]
	for _, next := range found {
		last := len(joined) - 1
		if last >= 0 && next.start < joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
			continue
		}
		joined = append(joined, next)
	}
	return joined
}

// Bytes returns data, which may be of any format, without the secrets.
func (s *Secrets) Bytes(data []byte) []byte {
	if s == nil {
		return data
	}
	found := s.find(data, false)
	if len(found) == 0 {
		return data
	}
	out := make([]byte, 0, len(data))
	done := 0
	for _, secret := range found {
		out = append(out, data[done:secret.start]...)
		out = append(out, Mark...)
		done = secret.end
	}
	return append(out, data[done:]...)
}

// Text returns text without the secrets.
func (s *Secrets) Text(text string) string {
	if s == nil {
		return text
	}
	return string(s.Bytes([]byte(text)))
}

// JSON returns a JSON text without the secrets. Valid JSON stays valid.
func (s *Secrets) JSON(message []byte) []byte {
	stream := Stream{Secrets: s}
	out, _ := stream.Next(message, false)
	return out
}
