package redact

import (
	"bytes"
	"slices"
	"strings"
)

// numberBytes are those that a JSON number is made of.
const numberBytes = "0123456789.eE+-"

// Stream removes secrets from JSON messages that arrive in pieces. It holds
// back the end of each piece, where a secret may have begun.
type Stream struct {
	Secrets *Secrets

	held []byte
	// out is the memory of the last result.
	out []byte
	// inString and escaped say where in the JSON the bytes passed so far have ended.
	inString, escaped bool
}

// Next takes a piece, and returns what can be passed on, which is valid until
// the next call. more says that the message goes on. unchanged says that out is
// the piece itself.
func (s *Stream) Next(piece []byte, more bool) (out []byte, unchanged bool) {
	if s.Secrets == nil {
		return piece, true
	}
	data := piece
	whole := len(s.held) == 0 && !more
	if len(s.held) > 0 {
		s.out = slices.Grow(s.out[:0], len(s.held)+len(piece))
		s.out = append(s.out, s.held...)
		s.out = append(s.out, piece...)
		data = s.out
	}
	found := s.Secrets.find(data, true)
	end := len(data)
	if more {
		end, found = s.safeEnd(data, found)
	}
	s.held = append(s.held[:0], data[end:]...)
	out = s.replace(data[:end], found, more)
	if !more {
		s.inString = false
		s.escaped = false
	}
	return out, whole && len(found) == 0
}

// safeEnd returns how much of data no later piece can make part of a secret,
// and the secrets within that much.
func (s *Stream) safeEnd(data []byte, found []span) (end int, within []span) {
	end = max(0, len(data)-s.Secrets.longest)
	for {
		end = s.boundaryBefore(data, end)
		last := len(found) - 1
		if last < 0 || found[last].end <= end {
			return end, found
		}
		end = min(end, found[last].start)
		found = found[:last]
	}
}

// boundaryBefore moves end out of the middle of an escape or a number.
func (s *Stream) boundaryBefore(data []byte, end int) int {
	if s.Secrets.numeric {
		const longestNumber = 400
		floor := max(0, end-longestNumber)
		if head := bytes.TrimRight(data[floor:end], numberBytes); len(head) > 0 || floor == 0 {
			end = floor + len(head)
		}
	}
	// Of an escape that may be cut, the backslash is among the last few bytes.
	floor := max(0, end-len("u0000"))
	if at := bytes.LastIndexByte(data[floor:end], '\\'); at >= 0 {
		end = floor + at
	}
	slashes := end - len(bytes.TrimRight(data[:end], `\`))
	return end - slashes%2
}

func (s *Stream) replace(data []byte, found []span, more bool) []byte {
	if len(found) == 0 {
		if more {
			s.advance(data)
		}
		return data
	}
	out := make([]byte, 0, len(data))
	done := 0
	for _, secret := range found {
		if secret.start < done {
			continue // in a number that has gone already
		}
		before := data[done:secret.start]
		s.advance(before)
		done = secret.end
		if s.Secrets.numeric && !s.inString {
			// A number cannot hold the mark, so a string takes its place.
			for done < len(data) && strings.IndexByte(numberBytes, data[done]) >= 0 {
				done++
			}
			out = append(out, bytes.TrimRight(before, numberBytes)...)
			out = append(out, `"`+Mark+`"`...)
			continue
		}
		out = append(out, before...)
		out = append(out, Mark...)
	}
	s.advance(data[done:])
	return append(out, data[done:]...)
}

// advance follows the JSON's strings, which matters only if a secret could be a number.
func (s *Stream) advance(data []byte) {
	if !s.Secrets.numeric {
		return
	}
	for _, c := range data {
		switch {
		case s.escaped:
			s.escaped = false
		case c == '\\':
			s.escaped = true
		case c == '"':
			s.inString = !s.inString
		}
	}
}
