package redact

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxBackslashes is enough for an escape in JSON that is nested five deep in strings.
	maxBackslashes = 32
	// maxSpelling bounds the bytes that one byte of a secret can take.
	maxSpelling = maxBackslashes + len("u0000")
)

// pattern finds one secret in any mix of plain text, JSON escapes and percent-encoding.
type pattern struct {
	// text is the secret without its backslashes, of which each layer of JSON adds more.
	text string
	// anchor is a run of the secret's letters and digits. No ordinary encoder
	// escapes those, so data without it needs no closer look.
	anchor []byte
}

var alphanumericRun = regexp.MustCompile(`[A-Za-z0-9]+`)

func newPattern(secret string) pattern {
	var anchor string
	for _, run := range alphanumericRun.FindAllString(secret, -1) {
		if len(run) > len(anchor) {
			anchor = run
		}
	}
	text := strings.Trim(strings.ReplaceAll(secret, `\`, ""), `"`)
	return pattern{text: text, anchor: []byte(anchor)}
}

// hasEscapedAlphanumeric reports whether data writes a letter or digit as
// \u00XX, which could hide an anchor.
func hasEscapedAlphanumeric(data []byte) bool {
	for {
		at := index(data, []byte("u00"))
		if at < 0 {
			return false
		}
		unit, ok := codeUnit(data[at:])
		isDigit := '0' <= unit && unit <= '9'
		isLetter := 'a' <= unit|0x20 && unit|0x20 <= 'z'
		if ok && (isDigit || isLetter) {
			return true
		}
		data = data[at+len("u00"):]
	}
}

func (p pattern) appendMatches(found []span, data []byte, inJSON bool) []span {
	for start := 0; start < len(data); start++ {
		first := data[start]
		if first != p.text[0] && first != '\\' && first != '%' {
			continue
		}
		if length := p.match(data[start:], inJSON); length > 0 {
			found = append(found, span{start, start + length})
			start += length - 1
		} else if first == '\\' {
			start += escapeLength(data[start:], inJSON) - 1
		}
	}
	return found
}

// escapeLength returns the bytes of an escape at which no match may start,
// since removing half of it would break the JSON.
func escapeLength(data []byte, inJSON bool) int {
	if _, isUnicode := codeUnit(data[1:]); isUnicode && inJSON {
		return len(`\u0000`)
	}
	return len(`\n`)
}

// match returns the length of the spelling of the secret that data starts with, or 0.
func (p pattern) match(data []byte, inJSON bool) int {
	at := 0
	rest := p.text
	for rest != "" {
		_, size := utf8.DecodeRuneInString(rest)
		length := matchCharacter(data[at:], rest[:size], inJSON)
		if length == 0 {
			return 0
		}
		at += length
		rest = rest[size:]
	}
	return at
}

// matchCharacter returns the length of the spelling of char that data starts with, or 0.
func matchCharacter(data []byte, char string, inJSON bool) int {
	slashes := countBackslashes(data)
	rest := data[slashes:]
	if slashes > 0 {
		if length := matchEscape(rest, char); length > 0 {
			return slashes + length
		}
	}
	if length := matchPercent(rest, char); length > 0 {
		return slashes + length
	}
	endsString := inJSON && char == `"` && slashes%2 == 0
	if !endsString && bytes.HasPrefix(rest, []byte(char)) {
		return slashes + len(char)
	}
	if char == " " && bytes.HasPrefix(rest, []byte("+")) { // a space in a form or a query
		return slashes + len(char)
	}
	return 0
}

// countBackslashes returns the length of the backslashes that data starts
// with, in any of their spellings.
func countBackslashes(data []byte) int {
	at := 0
	for at < len(data) && at < maxBackslashes {
		switch {
		case data[at] == '\\':
			at++
			if unit, _ := codeUnit(data[at:]); unit == '\\' {
				at += len("u005c")
			}
		case matchPercent(data[at:], `\`) > 0:
			at += len("%5C")
		default:
			return at
		}
	}
	return at
}

// matchEscape is matchCharacter for what follows a backslash.
func matchEscape(data []byte, char string) int {
	if i := strings.Index("\b\f\r\t", char); i >= 0 && len(data) > 0 && data[0] == "bfrt"[i] {
		return 1
	}
	got, ok := codeUnit(data)
	if !ok {
		return 0
	}
	length := len("u0000")
	if utf16.IsSurrogate(got) {
		length += countBackslashes(data[length:])
		low, _ := codeUnit(data[length:])
		got = utf16.DecodeRune(got, low)
		length += len("u0000")
	}
	if string(got) != char || length > len(data) {
		return 0
	}
	return length
}

// codeUnit reads the uXXXX that data starts with.
func codeUnit(data []byte) (unit rune, ok bool) {
	if len(data) < len("u0000") || data[0] != 'u' {
		return 0, false
	}
	var pair [2]byte
	_, err := hex.Decode(pair[:], data[1:len("u0000")])
	return rune(pair[0])<<8 | rune(pair[1]), err == nil
}

func matchPercent(data []byte, char string) int {
	for i := range len(char) {
		if len(data) < len("%00") || data[0] != '%' {
			return 0
		}
		var got [1]byte
		if _, err := hex.Decode(got[:], data[1:len("%00")]); err != nil || got[0] != char[i] {
			return 0
		}
		data = data[len("%00"):]
	}
	return len(char) * len("%00")
}
