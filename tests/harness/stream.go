package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Stream is an answer that is still arriving.
type Stream struct {
	*http.Response
	seen  strings.Builder
	lines *bufio.Reader
}

// Event is one server-sent event.
type Event struct{ Name, ID, Data string }

func newStream(t testing.TB, resp *http.Response) *Stream {
	t.Cleanup(func() { resp.Body.Close() })
	s := &Stream{Response: resp}
	s.lines = bufio.NewReader(io.TeeReader(resp.Body, &s.seen))
	return s
}

// Next waits for the next event that has data. The error is [io.EOF] at a clean
// end; an event that was not finished is dropped, as clients drop it.
func (s *Stream) Next() (Event, error) {
	var event Event
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return Event{}, err
		}
		line = strings.TrimRight(line, "\r\n")
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case field == "event":
			event.Name = value
		case field == "id":
			event.ID = value
		case field == "data":
			event.Data += value + "\n"
		case line == "":
			event.Data = strings.TrimSpace(event.Data)
			if event.Data != "" {
				return event, nil
			}
			event = Event{}
		}
	}
}

// WantEvent waits for the next event, which must contain all of the given texts.
func (s *Stream) WantEvent(t testing.TB, texts ...string) Event {
	t.Helper()
	event, err := s.Next()
	if err != nil {
		t.Fatalf("want an event with %q, got %v after %s:\n%.2000s", texts, err, s.Status, s.seen.String())
	}
	WantText(t, event.Data, texts...)
	return event
}

// Rest reads the answer to its end, which must be a clean one.
func (s *Stream) Rest(t testing.TB) *Reply {
	t.Helper()
	reply, err := s.Drain()
	if err != nil {
		t.Fatalf("%v after %s", err, reply)
	}
	return reply
}

// Drain is [Stream.Rest] for an answer that may be cut off.
func (s *Stream) Drain() (*Reply, error) {
	defer s.Body.Close()
	reply := &Reply{Status: s.StatusCode, Header: s.Header}
	var err error
	if strings.HasPrefix(s.Header.Get("Content-Type"), "text/event-stream") {
		var event Event
		for event, err = s.Next(); err == nil; event, err = s.Next() {
			reply.Events = append(reply.Events, event)
			reply.decode(event.Data)
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
	} else {
		_, err = io.Copy(io.Discard, s.lines)
		reply.decode(s.seen.String())
	}
	reply.Body = s.seen.String()
	return reply, err
}

// decode keeps text as the reply's message if it is a JSON-RPC response.
func (r *Reply) decode(text string) {
	var m Message
	if json.Unmarshal([]byte(text), &m) == nil && (m.Result != nil || m.Error != nil) {
		r.Message = m
	}
}
