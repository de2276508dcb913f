package sse

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

type event struct{ name, id, data string }

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// dispatched is the HTML standard's algorithm, on a whole stream.
func dispatched(stream string) (events []event) {
	lines := lineEnd.Split(strings.TrimPrefix(stream, "\ufeff"), -1)
	var e event
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			if e.data != "" {
				events = append(events, e)
			}
			e = event{id: e.id}
		case name == "data":
			e.data += value + "\n"
		case name == "event":
			e.name = value
		case name == "id":
			e.id = value
		}
	}
	return events
}

// recode passes a stream through in pieces of random size.
func recode(stream string, seed uint64, edit func(Part) Part) (string, error) {
	var out bytes.Buffer
	enc := Encoder{W: &out}
	dec := Decoder{Emit: func(p Part) error { return enc.Encode(edit(p)) }}
	r := rand.New(rand.NewPCG(seed, 0))
	for len(stream) > 0 {
		n := min(len(stream), 1+r.IntN(1<<r.IntN(17)))
		if _, err := dec.Write([]byte(stream[:n])); err != nil {
			return "", err
		}
		stream = stream[n:]
	}
	return out.String(), nil
}

func keep(p Part) Part    { return p }
func rewrite(p Part) Part { return p.With(p.Data) }

func FuzzClientsSeeTheSameEvents(f *testing.F) {
	pieces := []string{"data:", "data: ", "data", "event: x", "id: 7", ": c", "junk", "\n", "\n", "\n\n", "\r\n", "\r", " ", "{}", "\ufeff"}
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 1))
		var b strings.Builder
		for range r.IntN(30) {
			b.WriteString(pieces[r.IntN(len(pieces))])
			if r.IntN(80) == 0 {
				b.WriteString("\ndata: " + strings.Repeat("x", Hold-8+r.IntN(Hold)))
			}
		}
		f.Add(b.String()+"\n\n", seed)
	}
	f.Fuzz(func(t *testing.T, stream string, seed uint64) {
		for _, edit := range []func(Part) Part{keep, rewrite} {
			out, err := recode(stream, seed, edit)
			if errors.Is(err, ErrLongFields) {
				return
			}
			if got, want := dispatched(out), dispatched(stream); !reflect.DeepEqual(got, want) {
				t.Fatalf("%.300q became %.300q", stream, out)
			}
		}
	})
}

func TestEventsKeepTheirBytes(t *testing.T) {
	const stream = ": hi\r\n\r\nid: 1\r\ndata:\r\n\r\ndata:{\r\nevent:message\r\ndata: }\r\nretry: 5\r\n\r\n"
	for seed := range uint64(50) {
		out, _ := recode(stream, seed, keep)
		if strings.ReplaceAll(out, "\r\n", "\n") != strings.ReplaceAll(stream, "\r\n", "\n") && out != stream {
			t.Fatalf("seed %d: %q", seed, out)
		}
	}
}

func TestALongEventIsNotHeld(t *testing.T) {
	passed := 0
	dec := Decoder{Emit: func(p Part) error { passed += len(p.Data); return nil }}
	chunk := bytes.Repeat([]byte("x"), 1000)
	_, _ = dec.Write([]byte("data: "))
	for written := 1; written <= 1000; written++ {
		_, _ = dec.Write(chunk)
		if written*len(chunk)-passed > Hold {
			t.Fatalf("%d bytes are held", written*len(chunk)-passed)
		}
	}
}

func TestAnAbandonedEventIsNoMessage(t *testing.T) {
	var out bytes.Buffer
	enc := Encoder{W: &out}
	err := errors.Join(
		enc.Encode(Part{Fields: []byte("event: message\n"), Data: []byte(`{"a":`), More: true}),
		enc.Abandon(),
		enc.Encode(Part{Data: []byte("{}")}),
	)
	want := []event{{name: "abandoned", data: "{\"a\":\n"}, {data: "{}\n"}}
	if got := dispatched(out.String()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q, %v", got, err)
	}
}
