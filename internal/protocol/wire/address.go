package wire

import (
	"slices"
	"strconv"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// Address is what a client goes by to match a message from the upstream with a request.
type Address struct {
	// ID and ProgressToken are in the form of [KeyOf].
	ID, ProgressToken string
	// Ambiguous is true if parsers may differ on these, or on the method.
	Ambiguous bool
	// Closed is true once the last brace has gone by. A client may then act on the message.
	Closed bool
}

// addressState is the part of a scanner that finds the Address.
type addressState struct {
	reading   member // whose value comes next, if it is the id or the token
	seen      uint16 // a bit for each member that must come only once
	pastLists bool
}

// AddressOf returns the address of the message that f sums up. It reads the message only if that is a list.
func (f *Summary) AddressOf(message []byte) Address {
	if !f.List {
		return f.Address
	}
	var s scanner
	s.pastLists = true
	s.scan(message)
	return s.Address
}

// KeyOf returns one short form for the spellings of an id or progress token: 7, 7.0 and "7" are the same to
// some clients. It is "" for null or no value.
func KeyOf(value []byte) string {
	// A scanner keeps only the start of a long value, so the key is whatever one makes of it.
	var s scanner
	s.depth = 1
	s.isValue = true
	s.reading = idMember
	s.scan(value)
	s.scan([]byte("}"))
	return s.ID
}

func stringKey(text []byte) string {
	if len(text) == 0 {
		return `""`
	}
	return string(text)
}

func literalKey(text []byte) string {
	if string(text) == "null" {
		return ""
	}
	hasFractionOrExponent := slices.ContainsFunc(text, func(c byte) bool { return c == '.' || c == 'e' || c == 'E' })
	if !hasFractionOrExponent {
		return string(text)
	}
	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return string(text)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

func (s *scanner) addressMember(name []byte) {
	switch {
	case rawjson.Resembles(name, "id"):
		s.once(idMember, string(name) == "id")
		s.reading = idMember
		s.n = 0
	case rawjson.Resembles(name, "method"):
		s.once(methodMember, string(name) == "method")
	case rawjson.Resembles(name, "params"):
		s.outer = paramsMember
	}
}

func (s *scanner) paramsMember(name []byte) {
	if rawjson.Resembles(name, "progressToken") {
		s.once(tokenMember, string(name) == "progressToken")
		s.reading = tokenMember
		s.n = 0
	}
}

// once notes a member that parsers agree on only if it comes once, and is spelled exactly.
func (s *scanner) once(m member, exact bool) {
	bit := uint16(1) << m
	s.Ambiguous = s.Ambiguous || !exact || s.seen&bit != 0
	s.seen |= bit
}

// readLiteral takes the next byte of a value that is not a string, or not yet known to be one.
func (s *scanner) readLiteral(c byte) {
	switch c {
	case ' ', '\t', '\r', '\n', '"':
	case '{', '[':
		s.Ambiguous = true
		s.reading = otherMember
	case ',', '}':
		s.setKey(literalKey(s.text[:s.n]))
	default:
		s.n += copy(s.text[s.n:], []byte{c})
	}
}

func (s *scanner) setKey(key string) {
	if s.reading == idMember {
		s.ID = key
	} else {
		s.ProgressToken = key
	}
	s.reading = otherMember
}
