package bench

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/bench/backend"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// merged is a scenario at an endpoint with server blocks. Calls go to each
// server in turn, and the tools of a list are split evenly among them.
type merged struct {
	scenario
	servers int
	// bridged says that the servers speak only the era that the client does not.
	bridged bool
}

var mergedScenarios = []merged{
	{scenario: scenario{name: "call/10/2026"}, servers: 10},
	{scenario: scenario{name: "call/10/2025", legacy: true}, servers: 10},
	{scenario: scenario{name: "call/10/2026-to-2025"}, servers: 10, bridged: true},
	{scenario: scenario{name: "call/10/2025-to-2026", legacy: true}, servers: 10, bridged: true},
	{scenario: scenario{name: "call/50/2026"}, servers: 50},
	{scenario: scenario{name: "10MB/10/json", size: 10e6}, servers: 10},
	{scenario: scenario{name: "10MB/10/sse-2025", size: 10e6, stream: true, legacy: true}, servers: 10},
	{scenario: scenario{name: "list/10/3000", list: 3000}, servers: 10},
	{scenario: scenario{name: "list/50/3000", list: 3000}, servers: 50},
}

// with returns the scenario for another number of servers. With 0 it has a plain upstream line.
func (m merged) with(servers int) merged {
	m.servers = servers
	return m
}

// start returns the gate, and its load.
func (m merged) start(t testing.TB) side {
	t.Helper()
	lines := []string{"ceiling read"}
	var prefixes []string
	visible := 0
	for i := range max(1, m.servers) {
		server := m.backend(i)
		visible += server.ReadOnly
		line := strings.Replace(viaURL, "BACKEND", serve(t, "127.0.0.1:0", server), 1)
		prefix := ""
		if m.servers > 0 {
			line = fmt.Sprintf("server s%d {\n%s\n}", i, line)
			prefix = fmt.Sprintf("s%d_", i)
		}
		lines = append(lines, line)
		prefixes = append(prefixes, prefix)
	}
	caddy, keys := gate(t, "127.0.0.1:1", 1, lines...) // nothing goes on to reverse_proxy
	client := caddy.Client(keys[0])
	if m.legacy {
		client = client.In(harness.Sessions).Initialize(t)
	}

	m.prefix = prefixes[0]
	load := m.loadOf(t, client)
	if m.list > 0 {
		load.minSize = wholeListSize(t, client, visible) - 64 // ids differ in length
		return side{caddy, load}
	}
	for _, prefix := range prefixes[1:] {
		m.prefix = prefix
		load.requests = append(load.requests, m.loadOf(t, client).requests...)
	}
	return side{caddy, load}
}

// backend returns the ith server.
func (m merged) backend(i int) *backend.Server {
	server := backend.New(cmp.Or(m.list/max(1, m.servers), 10), m.ttl, *seed+uint64(i))
	server.Stream = m.stream
	switch {
	case m.bridged && m.legacy:
		server.Only = harness.Stateless
	case m.bridged:
		server.Only = harness.Sessions
	}
	return server
}

// wholeListSize returns the length of a list that has so many tools. The first may lack a slow server's.
func wholeListSize(t testing.TB, client harness.Client, tools int) int64 {
	t.Helper()
	var list string
	testenv.Eventually(t, fmt.Sprint("a list of ", tools, " tools"), func() bool {
		list = client.List(t).WantResult(t).Body
		return strings.Count(list, `"inputSchema"`) == tools
	})
	return int64(len(list))
}

// BenchmarkMerged compares each scenario with bare reverse_proxy, with one
// server block, and with a plain upstream line. Against the last two, a list
// counts by the bytes that the client gets.
func BenchmarkMerged(b *testing.B) {
	for _, m := range mergedScenarios {
		b.Run(m.name, func(b *testing.B) {
			base := m.baseline(b, serve(b, "127.0.0.1:0", m.scenario.backend()))
			subject := m.start(b)
			compare(b, base, subject)
			b.ReportMetric(m.ratio(b, m.with(1).start(b), subject), "×one-server")
			b.ReportMetric(m.ratio(b, m.with(0).start(b), subject), "×upstream")
		})
	}
}

// ratio returns the median of subject's rate over base's: in requests, or for a list in bytes.
func (m merged) ratio(t testing.TB, base, subject side) float64 {
	t.Helper()
	base.load.run(t, *roundTime/4)
	var ratios []float64
	for range *rounds {
		baseRate, _ := base.measure(t)
		rate, _ := subject.measure(t)
		ratios = append(ratios, rate/baseRate)
	}
	if m.list == 0 {
		return median(ratios)
	}
	return median(ratios) * float64(subject.load.minSize) / float64(base.load.minSize)
}

// BenchmarkMergedGigabyte shows that a result streams through the merger.
func BenchmarkMergedGigabyte(b *testing.B) {
	for _, s := range []scenario{{name: "json"}, {name: "sse-2025", stream: true, legacy: true}} {
		b.Run(s.name, func(b *testing.B) {
			s.size = 1e9
			reportPeakGrowth(b, merged{scenario: s, servers: 2}.start(b))
		})
	}
}

func TestMergedScenariosAreAnswered(t *testing.T) {
	for _, m := range mergedScenarios {
		if m.bridged || m.servers == 50 {
			t.Run(m.name, func(t *testing.T) {
				t.Parallel()
				m.start(t).load.run(t, 0)
			})
		}
	}
}
