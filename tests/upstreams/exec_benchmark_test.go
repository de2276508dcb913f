package upstreams

import (
	"bufio"
	"bytes"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/subprocess"
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/bridge"
	"github.com/caddy-reach/caddy-reach/internal/upstream/mcpclient"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func echoCall(version string) []byte {
	meta := ""
	if version == harness.Stateless {
		meta = `,"_meta":` + string(wire.Meta(nil, version, []byte(takesQuestions), wire.Self))
	}
	return []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hello"}` + meta + "}}\n")
}

// BenchmarkStdioBridge calls a stdio server over its bare pipes and through the
// bridge in turn, and compares the medians, which a busy machine disturbs least.
func BenchmarkStdioBridge(b *testing.B) {
	eras := []string{harness.Sessions, harness.Stateless}
	for _, server := range eras {
		for _, client := range eras {
			b.Run(client+" to "+server, func(b *testing.B) {
				spec := subprocess.Spec{Command: harness.Build(b, "./tests/programs/stdioserver"), Args: []string{server}}
				calls := [2]func(){overPipes(b, spec, echoCall(server)), overBridge(b, spec, client)}
				var micros [2][]float64
				for b.Loop() {
					for i, call := range calls {
						began := time.Now()
						call()
						micros[i] = append(micros[i], time.Since(began).Seconds()*1e6)
					}
				}
				median := func(i int) float64 { return slices.Sorted(slices.Values(micros[i]))[b.N/2] }
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(0), "bare-µs")
				b.ReportMetric(median(1)-median(0), "added-µs")
			})
		}
	}
}

func overPipes(b *testing.B, spec subprocess.Spec, call []byte) func() {
	process, err := subprocess.Start(spec)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { process.Stop(); process.Stdout.Close() })
	lines := bufio.NewReader(process.Stdout)
	return func() {
		if _, err := process.Stdin.Write(call); err != nil {
			b.Fatal(err)
		}
		if line, err := lines.ReadSlice('\n'); !bytes.Contains(line, []byte("hello")) {
			b.Fatalf("got %s, %v", line, err)
		}
	}
}

func overBridge(b *testing.B, spec subprocess.Spec, version string) func() {
	quiet := slog.New(slog.DiscardHandler)
	up := bridge.NewPersistent(mcpclient.Stdio(mcpclient.Command{Spec: spec, Logger: func() *slog.Logger { return quiet }}))
	b.Cleanup(up.Close)
	req := upstream.Request{Caller: &policy.Caller{ID: "ana"}, Version: version}
	var response []byte
	sink := &upstream.MessageSink{Each: func(p sse.Part, _ *wire.Summary) error {
		response = append(response[:0], p.Data...)
		return nil
	}}
	send := func(body []byte, want string) {
		response = response[:0]
		req.Message, _ = wire.Parse(body)
		if err := up.Send(b.Context(), &req, sink); err != nil || !bytes.Contains(response, []byte(want)) {
			b.Fatalf("got %s, %v", response, err)
		}
	}
	if version != harness.Stateless {
		send(wire.Request([]byte("0"), wire.Initialize, wire.InitializeParams(version, []byte(takesQuestions), wire.Self)), "serverInfo")
		req.Session = sink.Head.Session
	}
	call := echoCall(version)
	return func() { send(call, "hello") }
}
