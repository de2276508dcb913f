// Package sse reads and writes server-sent events in constant memory, whatever
// their size. The libraries for it hold each event whole, and drop its comments.
package sse

import (
	"bytes"
	"io"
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
		if n, v, _ := bytes.Cut(line[:len(line)-1], []byte(":")); string(n) == name {
			value, found = bytes.TrimPrefix(v, []byte(" ")), true
		}
	}
	return value, found
}

// Encoder writes parts as events.
type Encoder struct {
	W    io.Writer
	open bool // in the middle of an event's data
	err  error
}

var (
	newline  = []byte("\n")
	dataLead = []byte("data: ")
)

// Encode writes one part.
func (e *Encoder) Encode(p Part) error {
	if p.Raw != nil {
		e.write(p.Raw)
		return e.err
	}
	if !e.open {
		e.write(p.Fields)
		if p.Data == nil {
			e.write(newline)
			return e.err
		}
		e.write(dataLead)
		p.Fields = nil
	}
	for line := range bytes.Lines(p.Data) {
		e.writeLine(line)
	}
	e.open = p.More
	if !e.open {
		e.write(newline)
		e.write(p.Fields)
		e.write(newline)
	}
	return e.err
}

// writeLine drops carriage returns: in JSON they are white space, and here
// each would end the line.
func (e *Encoder) writeLine(line []byte) {
	for piece := range bytes.SplitSeq(line, []byte("\r")) {
		e.write(piece)
	}
	if line[len(line)-1] == '\n' {
		e.write(dataLead)
	}
}

// Abandon ends an event that was cut short, under a name that clients ignore.
func (e *Encoder) Abandon() error {
	if !e.open {
		return e.err
	}
	return e.Encode(Part{Fields: []byte("event: abandoned\n")})
}

func (e *Encoder) write(b []byte) {
	if e.err == nil && len(b) > 0 {
		_, e.err = e.W.Write(b)
	}
}
