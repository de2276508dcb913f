package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const probeTimeout = 3 * time.Second

// Probes answers /livez, /readyz and /metrics. It has a server of its own, so
// that it is up before the gate has started and until the gate has drained.
type Probes struct {
	// Registry returns the running config's metrics, or nil while no config runs.
	Registry func() *prometheus.Registry
	// Started reports whether every gate of the running config has started.
	Started func() bool
	// Draining reports whether the process has been told to stop.
	Draining func() bool
	// WaitFor is an address that must accept connections. Optional.
	WaitFor string

	latest atomic.Pointer[prometheus.Registry]
}

// Start serves on addr for as long as the process runs.
func (p *Probes) Start(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := p.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if registry := p.registry(); registry != nil {
			promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
			return
		}
		http.Error(w, errStarting.Error(), http.StatusServiceUnavailable)
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }() // if this ends, liveness fails
	return nil
}

var errStarting = errors.New("starting")

// registry remembers the last one, since Caddy has none while it drains.
func (p *Probes) registry() *prometheus.Registry {
	if running := p.Registry(); running != nil {
		p.latest.Store(running)
	}
	return p.latest.Load()
}

func (p *Probes) ready(ctx context.Context) error {
	switch {
	case p.Draining():
		return errors.New("draining")
	case p.registry() == nil:
		return errStarting
	case !p.Started():
		return errors.New("the gate cannot start; the log says why")
	case p.WaitFor == "":
		return nil
	}
	conn, err := (&net.Dialer{Timeout: probeTimeout / 4}).DialContext(ctx, "tcp", p.WaitFor)
	if err != nil {
		return fmt.Errorf("waiting for the MCP server: %w", err)
	}
	return conn.Close()
}

// AskReady returns nil if the probes that listen on addr, on this machine, report ready.
func AskReady(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/readyz", nil)
	if err != nil {
		return err
	}
	req.Host = "localhost"
	resp, err := new(http.Transport).RoundTrip(req) // never through HTTP_PROXY
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
		return fmt.Errorf("not ready: %s", strings.TrimSpace(string(why)))
	}
	return nil
}
