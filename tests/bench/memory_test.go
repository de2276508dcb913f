package bench

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// plain starts Caddy as it is without this module.
func plain(b *testing.B, backendAddr string) *harness.Caddy {
	b.Helper()
	caddy := harness.New(b)
	caddy.Program = harness.Build(b, "./tests/programs/plaincaddy")
	startCaddy(b, caddy, "reverse_proxy "+backendAddr)
	return caddy
}

// streams is as near to 10,000 as a limit of 20,000 open files allows: each takes two.
const streams = 9_950

// openStreams opens n streams, which stay open until the benchmark ends.
func openStreams(b *testing.B, client harness.Client, n int) {
	b.Helper()
	l := &load{addr: strings.TrimSuffix(strings.TrimPrefix(client.URL, "http://"), "/mcp")}
	request := onWire(b, client.In(harness.Sessions).NewRequest(b, http.MethodGet, nil))
	for range n {
		c, err := l.dial()
		if err == nil {
			b.Cleanup(func() { _ = c.Close() })
			_, err = c.Write(request)
		}
		if err != nil {
			b.Fatal(err)
		}
		resp, err := http.ReadResponse(c.in, nil) //nolint:bodyclose // it is to stay open
		if err != nil || resp.StatusCode != http.StatusOK {
			b.Fatal(resp, err)
		}
	}
}

func BenchmarkMemory(b *testing.B) {
	for _, s := range []scenario{{name: "proxy"}, {name: "url", upstream: viaURL}} {
		addr := serve(b, "127.0.0.1:0", s.backend())
		b.Run("idle/"+s.name, func(b *testing.B) {
			base := plain(b, addr)
			caddy, load := s.start(b, addr)
			load.run(b, 0)
			s.load(b, base.Client(""), "").run(b, 0)
			time.Sleep(2 * time.Second) // what is measured is the memory after two idle seconds
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(memory(caddy.Process, "VmRSS"), "MB")
			b.ReportMetric(memory(caddy.Process, "VmRSS")-memory(base.Process, "VmRSS"), "MB-over-plain")
			// The rest is pages of the binary, which the system shares and can drop.
			b.ReportMetric(memory(caddy.Process, "RssAnon")-memory(base.Process, "RssAnon"), "MB-own-over-plain")
		})
		// One after the other, so that each has the machine's ports to itself.
		var plainMB float64
		b.Run("streams/plain", func(b *testing.B) {
			base := plain(b, addr)
			openStreams(b, base.Client(""), streams)
			plainMB = memory(base.Process, "VmRSS")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(plainMB, "MB")
		})
		b.Run("streams/"+s.name, func(b *testing.B) {
			caddy, keys := gate(b, addr, 1, s.upstream)
			openStreams(b, caddy.Client(keys[0]), streams)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(memory(caddy.Process, "VmRSS"), "MB")
			b.ReportMetric(memory(caddy.Process, "VmRSS")/plainMB, "×plain")
		})
	}
}

func BenchmarkGigabyteResult(b *testing.B) {
	for _, s := range []scenario{{name: "proxy"}, {name: "url", upstream: viaURL}, {name: "url/sse", upstream: viaURL, stream: true}} {
		b.Run(s.name, func(b *testing.B) {
			s.size = 1e9
			caddy, load := s.start(b, serve(b, "127.0.0.1:0", s.backend()))
			reportPeakGrowth(b, side{caddy, load})
		})
	}
}

// reportPeakGrowth sends each request once, and reports how much that raised the gate's peak memory.
func reportPeakGrowth(b *testing.B, s side) {
	b.Helper()
	before := memory(s.caddy.Process, "VmHWM")
	s.load.conns = 1
	s.load.run(b, 0)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(memory(s.caddy.Process, "VmHWM")-before, "MB-peak-growth")
}
