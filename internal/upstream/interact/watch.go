package interact

import (
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// OnInputRequired returns a sink that hands edit each response that asks for
// another round, and sends on what edit returns.
func OnInputRequired(sink upstream.Sink, edit func(response []byte) []byte) upstream.Sink {
	return &roundWatcher{Sink: sink, edit: edit}
}

type roundWatcher struct {
	upstream.Sink
	edit   func(response []byte) []byte
	within bool // the last part said More
}

func (w *roundWatcher) Write(p sse.Part) error {
	// The gate gathers such a response into one part.
	whole := !w.within && !p.More
	w.within = p.More
	if whole && wire.Scan(p.Data).InputRequired {
		p = p.With(w.edit(p.Data))
	}
	return w.Sink.Write(p)
}
