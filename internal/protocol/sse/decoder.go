package sse

import (
	"bytes"
	"fmt"
	"sync"
)

// maxFields bounds an event's lines other than data, which are held whole.
const maxFields = 64 << 10

// ErrLongFields reports an event whose lines other than data pass the limit.
var ErrLongFields = fmt.Errorf("an event has more than %d KiB outside its data", maxFields>>10)

// Decoder turns the bytes written to it into parts. It follows the HTML
// standard's parsing rules, so it sees the events that a client would.
type Decoder struct {
	Emit func(Part) error

	*buffers // nil between events, so that an idle stream holds no memory
	state    lineState
	begun    bool // past the place for a byte order mark
	afterCR  bool
	hasData  bool
	split    bool // a part of this event has gone
	altered  bool // raw no longer is the event
}

type buffers struct {
	raw, fields, data []byte
	line              []byte // the current line, unless it is data
}

var spare = sync.Pool{New: func() any { return new(buffers) }}

type lineState uint8

const (
	inField lineState = iota
	beforeData
	inData
)

// Write takes the next bytes of the stream. An event that the stream does not
// finish is never emitted whole.
func (d *Decoder) Write(p []byte) (int, error) {
	if d.buffers == nil {
		d.buffers, _ = spare.Get().(*buffers)
	}
	if err := d.decode(p); err != nil {
		return 0, err
	}
	if !d.hasData && len(d.raw)+len(d.fields)+len(d.line) == 0 {
		if cap(d.data) <= 16*Hold {
			spare.Put(d.buffers)
		}
		d.buffers = nil
	}
	return len(p), nil
}

func (d *Decoder) decode(p []byte) error {
	lf := -1 // where the next line feed is, so that no byte is searched twice
	for len(p) > 0 {
		if d.afterCR && p[0] == '\n' {
			d.afterCR = false
			if len(d.raw) > 0 {
				d.keep(p[:1])
			}
			p = p[1:]
			lf = -1
			continue
		}
		if lf < 0 {
			lf = bytes.IndexByte(p, '\n')
			if lf < 0 {
				lf = len(p)
			}
		}
		end := lf
		if cr := bytes.IndexByte(p[:lf], '\r'); cr >= 0 {
			end = cr
		}
		next := min(end+1, len(p)) // where the next line starts
		if end+1 == lf && lf < len(p) {
			next++
		}
		d.afterCR = p[next-1] == '\r'
		d.keep(p[:next])
		err := d.take(p[:end])
		if err == nil && end < len(p) {
			err = d.endLine()
		}
		if err != nil {
			return err
		}
		p = p[next:]
		lf -= next
	}
	// A keep-alive comment need not be followed by a blank line.
	if !d.hasData && len(d.line) == 0 && len(d.fields) > 0 && onlyComments(d.fields) {
		return d.endEvent()
	}
	return nil
}

func onlyComments(fields []byte) bool {
	for line := range bytes.Lines(fields) {
		if line[0] != ':' {
			return false
		}
	}
	return true
}

// keep adds to the event's raw bytes, unless they are too long to hold.
func (d *Decoder) keep(b []byte) {
	d.altered = d.altered || len(d.raw)+len(b) > Hold
	if !d.altered {
		d.raw = append(d.raw, b...)
	}
}

// take adds text to the current line.
func (d *Decoder) take(text []byte) error {
	for d.state == inField && len(text) > 0 {
		n := len(text)
		if len(d.line) < len("data:") {
			n = 1
		}
		d.line = append(d.line, text[:n]...)
		text = text[n:]
		switch {
		case !d.begun && string(d.line) == "\ufeff":
			d.line = d.line[:0]
			d.begun = true
			d.altered = true
		case string(d.line) == "data:":
			d.startData()
		case len(d.fields)+len(d.line) > maxFields:
			return ErrLongFields
		}
	}
	if len(text) == 0 {
		return nil
	}
	if d.state == beforeData {
		text = bytes.TrimPrefix(text, []byte(" "))
		d.state = inData
	}
	if d.split && len(d.data) == 0 && len(text) >= Hold/8 {
		return d.Emit(Part{Data: text, More: true})
	}
	d.data = append(d.data, text...)
	return d.spill()
}

func (d *Decoder) startData() {
	if d.hasData {
		d.data = append(d.data, '\n')
	}
	d.line = d.line[:0]
	d.state = beforeData
	d.hasData = true
}

// spill emits the data so far once it is too long to hold.
func (d *Decoder) spill() error {
	if len(d.data) < Hold {
		return nil
	}
	p := Part{Data: d.data, More: true}
	if !d.split {
		p.Fields = d.fields
		d.fields = d.fields[:0]
	}
	d.data = d.data[:0]
	d.split = true
	d.altered = true
	return d.Emit(p)
}

func (d *Decoder) endLine() error {
	line := d.line
	d.begun = true
	name, _, _ := bytes.Cut(line, []byte(":"))
	switch {
	case d.state != inField:
	case len(line) == 0:
		return d.endEvent()
	case string(name) == "data":
		d.startData()
	case len(name) == 0 || string(name) == "event" || string(name) == "id" || string(name) == "retry":
		d.fields = append(append(d.fields, line...), '\n')
	default:
		d.altered = true // not a field: a client that is not reading events must not get it
	}
	d.line = d.line[:0]
	d.state = inField
	return d.spill()
}

func (d *Decoder) endEvent() error {
	p := Part{Fields: d.fields}
	if d.hasData {
		p.Data = d.data
		if p.Data == nil {
			p.Data = []byte{}
		}
	}
	if !d.altered {
		if d.afterCR {
			d.raw = append(d.raw, '\n') // some clients wait to see what follows a CR
		}
		p.Raw = d.raw
	}

	d.raw = d.raw[:0]
	d.fields = d.fields[:0]
	d.data = d.data[:0]
	d.hasData = false
	d.split = false
	d.altered = false
	if p.Data == nil && len(p.Fields) == 0 && p.Raw == nil {
		return nil
	}
	return d.Emit(p)
}
