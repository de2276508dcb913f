// Package sse reads and writes server-sent events in constant memory, whatever
// their size. The libraries for it hold each event whole, and drop its comments.
package sse

import (
	"bytes"
)

// Hold is how much of a message is kept back in the hope of passing it on
// whole. Past that it goes on in parts.
const Hold = 32 << 10

// Part is a message, or a piece of a long one. Its bytes are valid only during
// the call that delivers it.
type Part struct {
	// Data is nil in an event with no data line, such as a comment.
	Data []byte
	// More says that the message goes on in the next part.
	More bool
	// Fields holds the event's other lines, each with its newline: event, id,
	// retry and comments.
	Fields []byte
	// Raw is a whole event as it came. Whoever changes Data clears it.
	Raw []byte
}

var messageEvent = []byte("event: message\n")

// Message returns a whole message as a part.
func Message(data []byte) Part { return Part{Data: data, Fields: messageEvent} }

// KeepAlive is a comment, which keeps a silent stream from being cut.
var KeepAlive = Part{Fields: []byte(": keep-alive\n")}

// With returns the part with other data.
func (p Part) With(data []byte) Part { return Part{Data: data, More: p.More, Fields: p.Fields} }

// Field returns the value of the event's last field of that name.
func (p Part) Field(name string) (value []byte, found bool) {
	for line := range bytes.Lines(p.Fields) {
		field, text, _ := bytes.Cut(line[:len(line)-1], []byte(":"))
		if string(field) == name {
			value = bytes.TrimPrefix(text, []byte(" "))
			found = true
		}
	}
	return value, found
}
