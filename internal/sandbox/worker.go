package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/subprocess"
	"github.com/caddy-reach/caddy-reach/internal/sandbox/engine"
	"github.com/caddy-reach/caddy-reach/internal/sandbox/frame"
)

// maxStart is how long a worker may take to have a VM ready.
const maxStart = 20 * time.Second

var role = subprocess.NewRole("sandbox", engine.Serve)

// owner is whom a worker serves. If a script ever broke out of its VM, the
// scripts that it could then read or steer would be its own caller's.
type owner struct{ caller, access string }

// worker is the host's end of a worker process.
type worker struct {
	owner   owner
	process *subprocess.Process
	in      *bufio.Reader
	expiry  *time.Timer

	mu        sync.Mutex
	out       *bufio.Writer
	documents map[uint32]uint64 // the id of each that it has, by number
}

func startWorker(o owner) (*worker, error) {
	spec, err := role.Spec()
	if err != nil {
		return nil, err
	}
	// One thread is for the script, and one reads the pipe.
	spec.Env = append(spec.Env, "TZ=UTC", "GOMAXPROCS=2")
	process, err := subprocess.Start(spec)
	if err != nil {
		return nil, err
	}
	return &worker{
		owner:     o,
		documents: map[uint32]uint64{},
		process:   process,
		in:        bufio.NewReader(process.Stdout),
		out:       bufio.NewWriterSize(process.Stdin, 64<<10),
	}, nil
}

// ready waits until the worker has a fresh VM. If that fails, it discards the worker.
func (w *worker) ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maxStart)
	defer cancel()
	cancelKill := context.AfterFunc(ctx, w.process.Kill)
	f, err := frame.Read(w.in, 0)
	select {
	case <-w.process.Done():
	default:
		if cancelKill() && err == nil && f.Kind == frame.Ready {
			return nil
		}
	}
	w.process.Kill()
	w.discard()
	// The last line has the cause.
	stderr := w.process.Stderr()
	return fmt.Errorf("its process %s: %.300s", w.process.Exit(), stderr[strings.LastIndexByte(stderr, '\n')+1:])
}

// load writes a document, unless the worker has it under that number. The next send flushes it.
func (w *worker) load(number uint32, d *Document) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d.id != w.documents[number] {
		d.write(w.out, number)
		w.documents[number] = d.id
	}
}

// send writes a frame. A failed write means that the worker has ended,
// which the reader of its frames then reports.
func (w *worker) send(kind frame.Kind, id uint32, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	frame.Write(w.out, kind, id, data)
	_ = w.out.Flush()
}

func (w *worker) discard() {
	go func() {
		w.process.Kill()
		_ = w.process.Stdout.Close()
	}()
}
