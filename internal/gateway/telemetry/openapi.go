package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddy-reach/caddy-reach/internal/openapi/refresh"
)

// RegisterRefreshes adds the metrics that say how refreshing a server's OpenAPI document has gone.
func RegisterRefreshes(registry prometheus.Registerer, endpoint, server string, current func() refresh.Status) error {
	r := &registrar{registry: registry}
	gauge := func(name, help string, value func() float64) {
		labels := prometheus.Labels{"endpoint": endpoint, "server": server}
		opts := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}
		register(r, prometheus.NewGaugeFunc(opts, value))
	}
	refreshes := func(outcome string, count func() int) {
		opts := prometheus.CounterOpts{
			Name:        "caddy_mcp_openapi_refreshes_total",
			Help:        "Refreshes of the API's document.",
			ConstLabels: prometheus.Labels{"endpoint": endpoint, "server": server, "outcome": outcome},
		}
		register(r, prometheus.NewCounterFunc(opts, func() float64 { return float64(count()) }))
	}
	lastSuccess := func() float64 { return float64(max(current().LastSuccess.Unix(), 0)) }
	failing := func() float64 {
		if current().LastError == "" {
			return 0
		}
		return 1
	}

	gauge("caddy_mcp_openapi_last_success_timestamp_seconds",
		"When the API's document was last read with success.", lastSuccess)
	gauge("caddy_mcp_openapi_refresh_failing",
		"1 while the latest refresh of the API's document has failed.", failing)
	refreshes("changed", func() int { return current().Changed })
	refreshes("unchanged", func() int { return current().Unchanged })
	refreshes("failed", func() int { return current().Failed })
	return r.err
}
