package codemode

import (
	"hash/maphash"
	"sync"

	"github.com/caddy-reach/caddy-reach/internal/sandbox"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// maxDocuments is more than most policies have kinds of caller. Past it, a script only waits a little longer.
const maxDocuments = 32

var seed = maphash.MakeSeed()

// documents keeps the document for each set of tools, so that workers can keep it too.
type documents struct {
	mu    sync.Mutex
	bySum map[uint64]func() *sandbox.Document
}

// get returns the document for some tools, which it tells apart by identify.
func (d *documents) get(
	tools []*toolsfilter.Tool, identify func(*toolsfilter.Tool) uint64, build func() *sandbox.Document,
) *sandbox.Document {
	var h maphash.Hash
	h.SetSeed(seed)
	for _, t := range tools {
		maphash.WriteComparable(&h, identify(t))
	}
	sum := h.Sum64()
	d.mu.Lock()
	document := d.bySum[sum]
	if document == nil {
		if d.bySum == nil || len(d.bySum) == maxDocuments {
			d.bySum = map[uint64]func() *sandbox.Document{}
		}
		document = sync.OnceValue(build)
		d.bySum[sum] = document
	}
	d.mu.Unlock()
	return document()
}
