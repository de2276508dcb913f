# Prometheus alert rules for caddy-reach. List this file under rule_files, and fit the thresholds to your traffic.
groups:
  - name: caddy-reach
    rules:
      - alert: MCPUpstreamFailing
        expr: |
          sum by (endpoint, server) (rate(caddy_mcp_request_duration_seconds_count{outcome=~"failed|unknown"}[5m]))
            / sum by (endpoint, server) (rate(caddy_mcp_request_duration_seconds_count{outcome!="refused"}[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The upstream of {{ $labels.endpoint }}{{ with $labels.server }} (server {{ . }}){{ end }} leaves over a tenth of requests unanswered."

      - alert: MCPToolsCannotBeListed
        expr: sum by (endpoint, server) (rate(caddy_mcp_decisions_total{decision="no_list"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.endpoint }}{{ with $labels.server }} (server {{ . }}){{ end }} refuses calls because it cannot list the upstream's tools."

      # A counter is born with its first event, which increase() cannot see: hence the `unless`.
      - alert: MCPOutcomeUnknown
        expr: |
          increase(caddy_mcp_request_duration_seconds_count{outcome="unknown"}[15m]) > 0
            or caddy_mcp_request_duration_seconds_count{outcome="unknown"}
              unless caddy_mcp_request_duration_seconds_count{outcome="unknown"} offset 15m
        labels: {severity: warning}
        annotations:
          summary: "A call at {{ $labels.endpoint }}{{ with $labels.server }} (server {{ . }}){{ end }} got no answer and may have been carried out. The audit log names it."

      - alert: MCPToolNotAsLocked
        expr: |
          increase(caddy_mcp_decisions_total{decision="unpinned"}[15m]) > 0
            or caddy_mcp_decisions_total{decision="unpinned"}
              unless caddy_mcp_decisions_total{decision="unpinned"} offset 15m
        labels: {severity: warning}
        annotations:
          summary: "A tool that is new or has changed was called at {{ $labels.endpoint }}{{ with $labels.server }} (server {{ . }}){{ end }}. Run `caddy mcp lock --check`."

      - alert: MCPManyRefusals
        expr: sum by (endpoint) (increase(caddy_mcp_decisions_total{decision=~"denied|never|above_ceiling|ambiguous|rate_limited"}[10m])) > 50
        labels: {severity: warning}
        annotations:
          summary: "An agent keeps running into the limits of {{ $labels.endpoint }}. /status shows which."

      - alert: MCPSignInsRefused
        expr: sum(increase(caddy_mcp_oauth_events_total{event="sign_in", outcome=~"refused|throttled"}[10m])) > 20
        labels: {severity: warning}
        annotations:
          summary: Many sign-ins are being refused. Someone may be guessing the passphrase.

      - alert: MCPCannotCheckTokens
        expr: sum by (endpoint) (rate(caddy_mcp_rejected_requests_total{code="503"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.endpoint }} cannot check tokens: its store or a trusted issuer is out of reach."

      - alert: MCPOpenAPIRefreshFailing
        expr: caddy_mcp_openapi_refresh_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The API's document for {{ $labels.endpoint }}{{ with $labels.server }} (server {{ . }}){{ end }} cannot be refreshed. The last good one, if any, is being served."
