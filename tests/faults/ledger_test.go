package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/tests/faults/flaky"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// trace is what the upstreams saw of one call.
type trace struct{ arrived, done int }

var (
	anyMark = regexp.MustCompile(`\[call \d+\]`)
	notDone = regexp.MustCompile(`(?i)was not carried out|was not sent|nothing was sent`)
)

// promises says, for each thing that must never happen, whether it did.
var promises = map[string]func(c *call, seen trace) bool{
	"a call above the ceiling arrived": func(c *call, seen trace) bool { return c.level > c.high && seen.arrived > 0 },
	"a call within the ceiling was refused for its level": func(c *call, _ trace) bool {
		return c.level <= c.low && strings.Contains(c.body, "ceiling")
	},
	"a call above read was carried out twice": func(c *call, seen trace) bool { return c.level > read && seen.done > 1 },
	"a call was sent more than three times":   func(_ *call, seen trace) bool { return seen.arrived > 3 },
	"a message went to the wrong caller": func(c *call, _ trace) bool {
		return slices.ContainsFunc(anyMark.FindAllString(c.body, -1), func(mark string) bool { return mark != flaky.Mark(c.N) })
	},
	"a success was not the call's own": func(c *call, seen trace) bool {
		return c.succeeded() && (seen.done == 0 || string(c.ID) != "1" || !strings.Contains(c.body, flaky.Mark(c.N)))
	},
	"a call got neither an answer nor a closed connection": func(c *call, _ trace) bool {
		return errors.Is(c.err, errHung) || c.err == nil && c.status < http.StatusBadRequest && c.Result == nil && c.Error == nil
	},
	"a call above read was carried out, and said not to be": func(c *call, seen trace) bool {
		return c.level > read && seen.done > 0 && notDone.MatchString(c.body)
	},
	"a call above read was carried out, and failed with no warning of that": func(c *call, seen trace) bool {
		return c.level > read && seen.done > 0 && c.err == nil && !c.succeeded() && !strings.Contains(c.body, "may have been carried out")
	},
}

// tally is how much happened in a run.
type tally struct {
	calls, succeeded, aboveCeiling, retried, unknown int
	// A reload closes idle connections, on which a request may just be setting out.
	gaveUp, cut, cutAfterArrival int
	faults                       map[flaky.Fault]int
}

// audit holds what the callers got against what the upstreams wrote down.
func (r *rig) audit(callers []*caller) tally {
	text, err := os.ReadFile(r.ledger)
	harness.Must(r.t, err)
	sum, traces := tally{faults: map[flaky.Fault]int{}}, map[int]trace{}
	for line := range bytes.Lines(text) {
		var entry flaky.Entry
		harness.Must(r.t, json.Unmarshal(line, &entry))
		traces[entry.N] = trace{traces[entry.N].arrived + 1, traces[entry.N].done + count(entry.Done)}
		sum.faults[entry.Fault]++
	}
	broken := map[string][]*call{}
	for _, caller := range callers {
		for _, c := range caller.history {
			for promise, happened := range promises {
				if happened(c, traces[c.N]) {
					broken[promise] = append(broken[promise], c)
				}
			}
			sum.calls++
			sum.succeeded += count(c.succeeded())
			sum.aboveCeiling += count(c.level > c.high)
			sum.retried += count(traces[c.N].arrived > 1)
			sum.unknown += count(strings.Contains(c.body, "may have been carried out"))
			cut := c.err != nil && !errors.Is(c.err, errGaveUp)
			sum.gaveUp += count(errors.Is(c.err, errGaveUp))
			sum.cut += count(cut)
			sum.cutAfterArrival += count(cut && traces[c.N].arrived > 0)
		}
	}
	for _, promise := range slices.Sorted(maps.Keys(broken)) {
		calls := broken[promise]
		r.t.Errorf("%d times with -seed %d, %s", len(calls), *seed, promise)
		for i := 0; i < len(calls); i += len(calls)/6 + 1 {
			r.t.Logf("%+v: %s", traces[calls[i].N], calls[i])
		}
	}
	return sum
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
