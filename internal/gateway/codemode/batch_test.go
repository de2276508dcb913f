package codemode

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestQuestionsArePutTogether(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		running  int32
		arrivals []time.Duration
		put      time.Duration
	}{
		"one alone":          {1, []time.Duration{0}, quiet},
		"a straggler":        {2, []time.Duration{0, 502 * ms}, 500*ms + quiet},
		"beside a slow call": {2, []time.Duration{0}, maxGather},
		"as many as can run": {8, []time.Duration{0, ms, ms, ms, ms, ms, ms, 12 * ms}, 15 * ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			var b questionBatch
			var wg sync.WaitGroup
			b.running.Store(c.running)
			began := time.Now()
			for _, at := range c.arrivals {
				wg.Go(func() {
					time.Sleep(at)
					b.join(t.Context())
					if time.Since(began) != c.put {
						t.Errorf("%s: put after %v, want %v", name, time.Since(began), c.put)
					}
				})
			}
			wg.Wait()
		})
	}
}
