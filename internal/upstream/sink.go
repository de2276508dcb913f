package upstream

import (
	"cmp"

	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// MaxMessage bounds a message that cannot stream, because it must be read or
// changed on its way: one on a shared connection, or between protocol eras.
const MaxMessage = 256 << 20

// MessageSink is a sink that hands on whole messages.
type MessageSink struct {
	// Head is the head of the answer, once it has started.
	Head Head
	// LastEventID is the id of the last event that had one.
	LastEventID string
	// Started is told of the head. Optional.
	Started func()
	// Each gets every message. Its bytes are valid only during the call.
	Each func(message sse.Part, summary *wire.Summary) error

	limit     int // default: MaxMessage
	collector wire.Collector
}

// Start implements Sink.
func (s *MessageSink) Start(h Head) error {
	s.Head = h
	s.collector = wire.Collector{All: true, Limit: cmp.Or(s.limit, MaxMessage)}
	if s.Started != nil {
		s.Started()
	}
	return nil
}

// Write implements Sink.
func (s *MessageSink) Write(p sse.Part) error {
	p, ok, err := s.collector.Take(p)
	if !ok {
		return err
	}
	defer s.collector.Release()
	if id, found := p.Field("id"); found {
		s.LastEventID = string(id)
	}
	if len(p.Data) == 0 {
		return nil
	}
	return s.Each(p, s.collector.Summary())
}

// Flush implements Sink.
func (*MessageSink) Flush() error { return nil }

// Discard returns a sink that keeps only the head.
func Discard() *MessageSink {
	return &MessageSink{Each: func(sse.Part, *wire.Summary) error { return nil }}
}
