package caddymodule

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics are the collectors of one config. Every label's value comes from the
// config or from a fixed set of words, never from a client.
type metrics struct {
	decisions, retries, rejected, oauth *prometheus.CounterVec
	duration                            *prometheus.HistogramVec
	streams                             *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) (*metrics, error) {
	var err error
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return register(registry, &err, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
	}
	m := &metrics{
		decisions: counter("caddy_mcp_decisions_total", "Calls decided.", "endpoint", "level", "decision"),
		retries:   counter("caddy_mcp_retries_total", "Attempts after a request's first.", "endpoint", "level"),
		rejected:  counter("caddy_mcp_rejected_requests_total", "Requests refused before any decision, by HTTP status.", "endpoint", "code"),
		oauth:     counter("caddy_mcp_oauth_events_total", "Events of the authorization server.", "event", "outcome"),
		duration: register(registry, &err, prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "caddy_mcp_request_duration_seconds", Help: "Time from a parsed request to the end of its answer.",
			Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 120, 600},
		}, []string{"endpoint", "method", "outcome"})),
		streams: register(registry, &err, prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "caddy_mcp_open_streams", Help: "Event streams that are open to clients.",
		}, []string{"endpoint"})),
	}
	return m, err
}

// register returns c, or the one that another handler of this config registered.
func register[C prometheus.Collector](registry prometheus.Registerer, failure *error, c C) C {
	err := registry.Register(c)
	if already, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if existing, ok := already.ExistingCollector.(C); ok {
			return existing
		}
	}
	*failure = errors.Join(*failure, err)
	return c
}

func (m *metrics) oauthEvent(event, outcome string) { m.oauth.WithLabelValues(event, outcome).Inc() }
