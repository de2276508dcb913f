package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// load is requests to send to one address, in turn.
type load struct {
	addr     string
	requests [][]byte // as they go on the wire
	conns    int
	// want must be in the first bytes of each answer, and minSize is its least
	// length, so that no figure is that of refusals.
	want    string
	minSize int64
}

func onWire(t testing.TB, req *http.Request) []byte {
	t.Helper()
	var wire bytes.Buffer
	if err := req.Write(&wire); err != nil {
		t.Fatal(err)
	}
	return wire.Bytes()
}

// conn is a client that costs less than net/http's, since it shares a core with the backend.
type conn struct {
	net.Conn
	in  *bufio.Reader
	buf []byte
}

func (l *load) dial() (*conn, error) {
	c, err := net.Dial("tcp", l.addr)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, in: bufio.NewReaderSize(c, 4096)}, c.SetDeadline(time.Now().Add(2 * time.Minute))
}

func (l *load) send(c *conn, request []byte) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	resp, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if c.buf == nil {
		c.buf = make([]byte, 64<<10)
	}
	n, err := io.ReadFull(resp.Body, c.buf[:512])
	start := c.buf[:n]
	succeeded := bytes.Contains(start, []byte(l.want)) && !bytes.Contains(start, []byte(`"isError":true`))
	if resp.StatusCode != http.StatusOK || !succeeded {
		return fmt.Errorf("HTTP %d: %s", resp.StatusCode, start)
	}
	size := int64(n)
	for err == nil {
		n, err = resp.Body.Read(c.buf)
		size += int64(n)
	}
	if size < l.minSize {
		return fmt.Errorf("the answer has %d bytes of %d: %w", size, l.minSize, err)
	}
	return nil
}

// each runs work on every connection, and fails if any does.
func (l *load) each(t testing.TB, work func(c *conn) error) {
	t.Helper()
	errs := make([]error, l.conns)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			c, err := l.dial()
			errs[i] = err
			if err == nil {
				defer c.Close()
				errs[i] = work(c)
			}
		})
	}
	wg.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		t.Fatal(errors.Join(errors.New("at "+l.addr), errs[i]))
	}
}

// run sends as fast as answers come, for a time and at least every request
// once, and returns how many it sent and how long that took.
func (l *load) run(t testing.TB, d time.Duration) (sent int64, took time.Duration) {
	t.Helper()
	var count atomic.Int64
	start := time.Now()
	l.each(t, func(c *conn) error {
		for time.Since(start) < d || count.Load() < int64(len(l.requests)) {
			if err := l.send(c, l.requests[int(count.Add(1))%len(l.requests)]); err != nil {
				return err
			}
		}
		return nil
	})
	return count.Load(), time.Since(start)
}

// p99 sends at a fixed rate, and returns the 99th percentile of the latency. That
// includes a request's wait for a free connection, so a stall of the server is
// not hidden by sending less. A stall of this process is left out.
func (l *load) p99(t testing.TB, perSecond float64, d time.Duration) time.Duration {
	t.Helper()
	latencies := make([]time.Duration, max(1, int(perSecond*d.Seconds())))
	type job struct {
		i   int
		due time.Time
	}
	jobs := make(chan job, len(latencies))
	go func() {
		defer close(jobs)
		start := time.Now().Add(20 * time.Millisecond) // time to connect
		for i := range latencies {
			// Requests go out on a timetable, however slow the answers are.
			time.Sleep(time.Until(start.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))))
			jobs <- job{i, time.Now()}
		}
	}()
	l.each(t, func(c *conn) error {
		for j := range jobs {
			if err := l.send(c, l.requests[0]); err != nil {
				return err
			}
			latencies[j.i] = time.Since(j.due)
		}
		return nil
	})
	slices.Sort(latencies)
	return latencies[len(latencies)*99/100]
}

func median[T float64 | time.Duration](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
