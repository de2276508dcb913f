// Package bench measures the gate against bare reverse_proxy in the same run,
// on loopback. Caddy has one core; the load and the backend share another.
// Run it with `make bench`.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/front"
	"github.com/caddy-reach/caddy-reach/tests/bench/backend"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

var (
	roundTime = flag.Duration("round", time.Second, "length of each round")
	rounds    = flag.Int("rounds", 5, "rounds of each side, taken in turn; the median counts")
	seed      = flag.Uint64("seed", 1, "seed of the made-up tool lists")
	profile   = flag.String("profile", "", "folder for a CPU profile of the gate in each case")

	otherURL     = flag.String("url", "", "MCP URL, on loopback, of another gateway to measure")
	otherToken   = flag.String("token", "", "bearer token for -url")
	otherBackend = flag.String("backend", "127.0.0.1:3000", "where the backend listens for the gateway at -url")
)

const (
	viaURL  = "upstream http://BACKEND/mcp"
	viaSSE  = "upstream sse http://BACKEND/sse"
	viaExec = "upstream exec STDIO {\nshared\n}"
)

// scenario is one kind of request. Its zero value is a small modern call
// through reverse_proxy, with an API key.
type scenario struct {
	name     string
	upstream string
	legacy   bool
	stream   bool
	oauth    bool
	size     int // of the result
	upload   int // size of the arguments
	list     int // if set, it lists that many tools
	ttl      int
	callers  int
	rules    int
}

var scenarios = []scenario{
	{name: "call/proxy"},
	{name: "call/proxy/sse", stream: true},
	{name: "call/proxy/2025", legacy: true},
	{name: "call/url", upstream: viaURL},
	{name: "call/url/sse", upstream: viaURL, stream: true},
	{name: "call/url/2025", upstream: viaURL, legacy: true},
	{name: "call/url/oauth", upstream: viaURL, oauth: true},
	{name: "call/url/10000-callers", upstream: viaURL, callers: 10_000},
	{name: "call/url/1000-rules", upstream: viaURL, rules: 1000},
	{name: "call/exec", upstream: viaExec},
	{name: "call/exec/2025", upstream: viaExec, legacy: true},
	{name: "call/http+sse", upstream: viaSSE},
	{name: "100KB/proxy", size: 100e3},
	{name: "100KB/url", upstream: viaURL, size: 100e3},
	{name: "100KB/url/sse", upstream: viaURL, size: 100e3, stream: true},
	{name: "100KB/url/arguments", upstream: viaURL, upload: 100e3},
	{name: "10MB/proxy", size: 10e6},
	{name: "10MB/url", upstream: viaURL, size: 10e6},
	{name: "10MB/url/sse", upstream: viaURL, size: 10e6, stream: true},
	{name: "10MB/url/arguments", upstream: viaURL, upload: 10e6},
	{name: "list/10/url", upstream: viaURL, list: 10},
	{name: "list/300/proxy", list: 300},
	{name: "list/300/url", upstream: viaURL, list: 300},
	{name: "list/300/url/sse", upstream: viaURL, list: 300, stream: true},
	{name: "list/300/url/2025", upstream: viaURL, list: 300, legacy: true},
	{name: "list/300/url/1000-rules", upstream: viaURL, list: 300, rules: 1000},
	{name: "list/300/url/ttl", upstream: viaURL, list: 300, ttl: 300_000},
	{name: "list/4000/url", upstream: viaURL, list: 4000},
	{name: "list/4000/url/ttl", upstream: viaURL, list: 4000, ttl: 300_000},
}

func (s scenario) backend() *backend.Server {
	b := backend.New(cmp.Or(s.list, 10), s.ttl, *seed)
	b.Stream = s.stream
	return b
}

// load returns the scenario's requests to a server, one for each token.
func (s scenario) load(t testing.TB, client harness.Client, tokens ...string) *load {
	t.Helper()
	u, err := url.Parse(client.URL)
	if err != nil {
		t.Fatal(err)
	}
	l := &load{addr: u.Host, conns: 32, want: `"content"`, minSize: int64(s.size) - 64}
	method, params := "tools/call", fmt.Sprintf(`{"name":"tool_0","arguments":{"size":%d,"text":%q}}`, cmp.Or(s.size, 128), strings.Repeat("word ", s.upload/5))
	if s.list > 0 {
		method, params, l.want = "tools/list", "{}", `"tool_0"`
	}
	if s.size+s.upload+s.list*1000 > 1e6 {
		l.conns = 4
	}
	for _, token := range tokens {
		if client.Token = token; s.legacy {
			client = client.In(harness.Sessions).Initialize(t)
		}
		prepared, body := client.Prepare(t, method, params)
		l.requests = append(l.requests, onWire(t, prepared.NewRequest(t, http.MethodPost, strings.NewReader(body))))
	}
	return l
}

// start returns the gate for the scenario, and its load.
func (s scenario) start(t testing.TB, backendAddr string) (*harness.Caddy, *load) {
	t.Helper()
	lines := []string{s.upstream, "ceiling read"}
	if s.upstream == viaExec {
		lines[0] = strings.Replace(viaExec, "STDIO", harness.Build(t, "./tests/bench/stdio"), 1)
	}
	for i := range s.rules / 4 {
		lines = append(lines, fmt.Sprintf("ceiling write for p%[1]d@example.com\nwrite other_%[1]d\ndelete *_drop%[1]d*\ndeny secret_%[1]d_* for key:k%[1]d", i))
	}
	caddy, tokens := gate(t, backendAddr, max(1, s.callers), lines...)
	if s.oauth {
		tokens[0] = caddy.SignIn(t, harness.Passphrase, "read").AccessToken
	}
	return caddy, s.load(t, caddy.Client(""), tokens...)
}

// side is one of the two things compared. caddy is nil for another gateway.
type side struct {
	caddy *harness.Caddy
	load  *load
}

func (s side) measure(t testing.TB) (perSecond, cpuMicros float64) {
	t.Helper()
	if s.caddy == nil {
		sent, took := s.load.run(t, *roundTime)
		return float64(sent) / took.Seconds(), 0
	}
	before := cpuTime(s.caddy.Process)
	sent, took := s.load.run(t, *roundTime)
	return float64(sent) / took.Seconds(), float64((cpuTime(s.caddy.Process) - before).Microseconds()) / float64(sent)
}

// compare reports the rate of subject, and its ratio to that of base in the same round.
func compare(b *testing.B, base, subject side) {
	b.Helper()
	pin(os.Getpid(), 0)
	base.load.run(b, *roundTime/4)
	subject.load.run(b, *roundTime/4)
	var rates, ratios, cpus, baseCPUs []float64
	for range *rounds {
		baseRate, baseCPU := base.measure(b)
		rate, cpu := subject.measure(b)
		rates, ratios, cpus, baseCPUs = append(rates, rate), append(ratios, rate/baseRate), append(cpus, cpu), append(baseCPUs, baseCPU)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ratios), "×bare")
	b.ReportMetric(median(rates), "req/s")
	b.ReportMetric(median(cpus), "µs-cpu")
	b.ReportMetric(median(baseCPUs), "µs-cpu-bare")
	if *profile != "" && subject.caddy != nil {
		saveProfile(b, subject)
	}
}

func saveProfile(b *testing.B, s side) {
	b.Helper()
	done := make(chan *harness.Reply)
	go func() {
		done <- harness.Client{URL: s.caddy.Admin + "/debug/pprof/profile?seconds=4"}.Do(b, http.MethodGet, "")
	}()
	s.load.run(b, 4*time.Second)
	if err := os.WriteFile(*profile+"/"+strings.ReplaceAll(b.Name(), "/", "-")+".prof", []byte((<-done).Body), 0o600); err != nil {
		b.Fatal(err)
	}
}

func (s scenario) baseline(t testing.TB, backendAddr string) side {
	t.Helper()
	caddy := bare(t, backendAddr)
	return side{caddy, s.load(t, caddy.Client(""), "")}
}

func BenchmarkRate(b *testing.B) {
	for _, s := range scenarios {
		b.Run(s.name, func(b *testing.B) {
			addr := serve(b, "127.0.0.1:0", s.backend())
			caddy, load := s.start(b, addr)
			compare(b, s.baseline(b, addr), side{caddy, load})
		})
	}
}

// BenchmarkOther measures the gateway at -url, which must forward to -backend.
func BenchmarkOther(b *testing.B) {
	if *otherURL == "" {
		b.Skip("no -url")
	}
	if u, err := url.Parse(*otherURL); err != nil || u.Scheme != "http" || !front.Loopback(u.Hostname()) {
		b.Fatal("-url must be http on loopback")
	}
	for _, s := range []scenario{{name: "call", legacy: true}, {name: "100KB", legacy: true, size: 100e3}, {name: "list/300", legacy: true, list: 300}} {
		b.Run(s.name, func(b *testing.B) {
			addr := serve(b, *otherBackend, s.backend())
			compare(b, s.baseline(b, addr), side{load: s.load(b, harness.Client{URL: *otherURL}, *otherToken)})
		})
	}
}

// BenchmarkLatency gives both sides half of what bare reverse_proxy can take.
func BenchmarkLatency(b *testing.B) {
	for _, s := range []scenario{{name: "proxy"}, {name: "url", upstream: viaURL}} {
		b.Run(s.name, func(b *testing.B) {
			addr := serve(b, "127.0.0.1:0", s.backend())
			base := s.baseline(b, addr)
			_, load := s.start(b, addr)
			pin(os.Getpid(), 0)
			load.run(b, *roundTime/4)
			full, _ := base.measure(b)
			var bases, gates []time.Duration
			for range *rounds {
				bases, gates = append(bases, base.load.p99(b, full/2, *roundTime)), append(gates, load.p99(b, full/2, *roundTime))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(gates).Seconds()*1e3, "ms-p99")
			b.ReportMetric(median(bases).Seconds()*1e3, "ms-p99-bare")
		})
	}
}

// The benchmarks' own checks hold for each kind of upstream, so that they do not rot.
func TestScenariosAreAnswered(t *testing.T) {
	for _, s := range scenarios {
		if !slices.Contains([]string{"call/proxy/2025", "call/exec", "call/http+sse", "100KB/url/sse", "list/300/url/1000-rules"}, s.name) {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			_, load := s.start(t, serve(t, "127.0.0.1:0", s.backend()))
			load.run(t, 0)
		})
	}
}
