// Package engine is the worker's side of the sandbox: a process that runs one
// script after another, each in a fresh QuickJS VM.
package engine

import (
	"bufio"
	"fmt"
	"math"
	"os"

	"github.com/caddy-reach/caddy-reach/internal/sandbox/frame"
)

type worker struct {
	in  chan frame.Frame
	out *bufio.Writer
	documents
	collators collators
}

// Serve runs the scripts that come on the standard input, until that closes.
func Serve() error {
	if err := confine(); err != nil {
		return fmt.Errorf("confining the worker: %w", err)
	}
	w := &worker{in: make(chan frame.Frame, 64), out: bufio.NewWriter(os.Stdout), collators: collators{}}
	w.parts = map[int][][]byte{}
	// The work gets its own goroutine. This one runs during package initialisation, so it
	// is tied to its thread, which makes every wake-up slower.
	ended := make(chan error, 1)
	go func() { ended <- w.work() }()
	go func() {
		r := bufio.NewReaderSize(os.Stdin, 64<<10)
		for {
			f, err := frame.Read(r, math.MaxInt32)
			if err != nil {
				ended <- nil // the host is done with this worker
				return
			}
			w.in <- f
		}
	}()
	return <-ended
}

func (w *worker) work() error {
	lib, err := compileLibrary()
	if err != nil {
		return err
	}
	for {
		s, err := newScript(w, lib)
		if err != nil {
			return err
		}
		w.send(frame.Ready, 0, "")
		f := s.awaitCode()
		if f.Kind != frame.Run {
			return fmt.Errorf("got a message of kind %d in place of a script", f.Kind)
		}
		s.run(frame.API(f.ID), string(f.Data))
		if s.spent {
			w.send(frame.End, 1, "")
			return nil
		}
		w.send(frame.End, 0, "")
		if err := s.close(); err != nil {
			return err
		}
	}
}

// queue buffers a frame until the next flush.
func (w *worker) queue(kind frame.Kind, id uint32, data string) {
	frame.Write(w.out, kind, id, []byte(data))
}

// send writes a frame, and flushes it with any that are queued.
func (w *worker) send(kind frame.Kind, id uint32, data string) {
	w.queue(kind, id, data)
	_ = w.out.Flush() // if the host has gone, the input ends too
}
