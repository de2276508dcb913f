package codemode

import (
	"hash/maphash"
	"sync"

	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// maxLists is more than most policies have kinds of caller. Past it, a script only waits a little longer.
const maxLists = 32

var seed = maphash.MakeSeed()

// perList keeps what has been built from each list of tools, such as a document or an index.
type perList[T any] struct {
	mu    sync.Mutex
	bySum map[uint64]func() T
}

// get returns the value for the list with that sum, and builds it only once.
func (p *perList[T]) get(sum uint64, build func() T) T {
	p.mu.Lock()
	value := p.bySum[sum]
	if value == nil {
		if p.bySum == nil || len(p.bySum) == maxLists {
			p.bySum = map[uint64]func() T{}
		}
		value = sync.OnceValue(build)
		p.bySum[sum] = value
	}
	p.mu.Unlock()
	return value()
}

// sumOf tells lists of tools apart within one run of the program.
func sumOf(tools []*toolsfilter.Tool) uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, t := range tools {
		maphash.WriteComparable(&h, maphash.Bytes(seed, t.Listed))
	}
	return h.Sum64()
}
