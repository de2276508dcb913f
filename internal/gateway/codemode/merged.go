package codemode

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// Merger is several servers as one. It answers tools/list in one part, which ends with the tools.
type Merger interface {
	upstream.Upstream
	// Selected returns the names of the servers that a request asks for.
	Selected(req *upstream.Request) ([]string, error)
}

// Merged is the Upstream in front of a merger. It adds the search and execute
// of some Servers to the tools that the merger lists directly.
type Merged struct {
	Merger  Merger
	Servers []*Server
}

// Send implements upstream.Upstream.
func (m *Merged) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	req.Began = time.Now()
	names, err := m.Merger.Selected(req)
	if err != nil {
		return err
	}
	if req.Method() == wire.ToolsList {
		return m.list(ctx, req, sink, names)
	}
	for _, s := range m.Servers {
		if s.deliver(req) {
			return upstream.Answer(sink, interact.Accepted, nil)
		}
		if req.Method() != wire.ToolsCall || req.Message.Name != s.search && req.Message.Name != s.execute {
			continue
		}
		if sources := s.selected(names); len(sources) > 0 {
			return s.call(ctx, req, sink, sources)
		}
	}
	return m.Merger.Send(ctx, req, sink)
}

// addition is what one Server adds to a list.
type addition struct {
	tools      [][]byte
	incomplete bool // one of its servers is down
	err        error
}

// list asks the merger and the Servers at once, so that the waits for slow servers do not add up.
func (m *Merged) list(ctx context.Context, req *upstream.Request, sink upstream.Sink, names []string) error {
	extended := &listSink{Sink: sink, modern: req.Modern(), additions: make([]addition, len(m.Servers))}
	defer extended.asking.Wait()
	for i, s := range m.Servers {
		sources := s.selected(names)
		if len(sources) == 0 {
			continue
		}
		own := new(*req)
		extended.asking.Go(func() {
			offers, err := s.offers(ctx, own, sources)
			if err != nil {
				extended.additions[i].err = err
				return
			}
			extended.additions[i] = addition{
				tools:      s.definitions(offers, own.Caller),
				incomplete: slices.ContainsFunc(offers, func(o offer) bool { return o.down }),
			}
		})
	}
	return m.Merger.Send(ctx, req, extended)
}

// listSink adds tools to the end of the merger's list, so that a long list is not read again.
type listSink struct {
	upstream.Sink
	modern    bool
	asking    sync.WaitGroup
	additions []addition
}

const listEnd = "]}}"

func (l *listSink) Start(head upstream.Head) error {
	l.asking.Wait()
	for _, a := range l.additions {
		if a.err != nil {
			return a.err
		}
	}
	return l.Sink.Start(head)
}

func (l *listSink) Write(p sse.Part) error {
	start, isList := bytes.CutSuffix(p.Data, []byte(listEnd))
	if p.More {
		return errors.New("the merger's list came in several parts")
	}
	if !isList {
		return l.Sink.Write(p)
	}

	response := slices.Clip(start)
	incomplete := false
	for _, a := range l.additions {
		incomplete = incomplete || a.incomplete
		for _, tool := range a.tools {
			if !bytes.HasSuffix(response, []byte("[")) {
				response = append(response, ',')
			}
			response = append(response, tool...)
		}
	}
	response = append(response, listEnd...)
	if incomplete && l.modern { // the client should ask again
		response = rawjson.SetIn(response, []string{"result"}, rawjson.M("ttlMs", rawjson.Int(0)))
	}
	return l.Sink.Write(p.With(response))
}
