package caddymodule

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddy-reach/caddy-reach/internal/openapi/refresh"
)

func (a *runningAPI) registerMetrics(registry prometheus.Registerer, endpoint string) (err error) {
	gauge := func(name, help string, value func(refresh.Status) float64) {
		opts := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"endpoint": endpoint}}
		register(registry, &err, prometheus.NewGaugeFunc(opts, func() float64 { return value(a.Status()) }))
	}
	gauge("caddy_mcp_openapi_last_success_timestamp_seconds", "When the API's document was last read with success.",
		func(s refresh.Status) float64 { return float64(s.LastSuccess.Unix()) })
	gauge("caddy_mcp_openapi_refresh_failing", "1 while the latest refresh of the API's document has failed.",
		func(s refresh.Status) float64 { return float64(min(len(s.LastError), 1)) })
	for outcome, count := range map[string]func(refresh.Status) int{
		"changed":   func(s refresh.Status) int { return s.Changed },
		"unchanged": func(s refresh.Status) int { return s.Unchanged },
		"failed":    func(s refresh.Status) int { return s.Failed },
	} {
		register(registry, &err, prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "caddy_mcp_openapi_refreshes_total", Help: "Refreshes of the API's document.",
			ConstLabels: prometheus.Labels{"endpoint": endpoint, "outcome": outcome},
		}, func() float64 { return float64(count(a.Status())) }))
	}
	return err
}
