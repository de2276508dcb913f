package toolsfilter

import (
	"bytes"
	"slices"
	"sync"
	"weak"
)

// memoSize bounds the comparisons that a new list costs.
const memoSize = 64

// memo finds a list by its bytes: comparing them is ten times faster than
// parsing them. It keeps alive only the newest, so it pins no other memory.
type memo struct {
	mu     sync.RWMutex
	newest *List
	lists  []weak.Pointer[List] // newest first
}

// recall returns the list that text starts with, if it is known. A whole JSON
// array cannot be the start of another, so a prefix is a match.
func (m *memo) recall(text []byte) *List {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, p := range m.lists {
		if list := p.Value(); list != nil && bytes.HasPrefix(text, list.raw) {
			return list
		}
	}
	return nil
}

func (m *memo) remember(list *List) {
	m.mu.Lock()
	defer m.mu.Unlock()
	live := slices.DeleteFunc(m.lists, func(p weak.Pointer[List]) bool { return p.Value() == nil })
	m.newest = list
	m.lists = slices.Insert(live[:min(len(live), memoSize-1)], 0, weak.Make(list))
}
