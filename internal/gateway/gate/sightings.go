package gate

import (
	"maps"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// sightings remembers when each tool was last seen at each level, in anybody's
// list. A tool that has turned worse for one caller has likely done so for all,
// so an older list must not let a call of it through.
//
// Only a worse sighting counts. Else callers who are shown different
// definitions would keep making each other list again.
type sightings struct {
	mu     sync.RWMutex
	byName map[string]*sighting
	// latest is the list that was noted last. Seen again, it holds no news.
	latest uint64
	swept  time.Time
}

type sighting struct {
	atLevel  [policy.Activate + 1]time.Time
	unpinned time.Time
	last     time.Time
}

func (s *sightings) note(list *toolsfilter.List, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if list.Sum() == s.latest {
		return
	}
	s.latest = list.Sum()
	if s.byName == nil {
		s.byName = map[string]*sighting{}
	}
	for _, tool := range list.Tools {
		seen := s.byName[tool.Name]
		if seen == nil {
			seen = new(sighting)
			s.byName[tool.Name] = seen
		}
		seen.last = now
		seen.atLevel[tool.Class.Level] = now
		if tool.Class.Unpinned() {
			seen.unpinned = now
		}
	}
	if now.Sub(s.swept) > maxListAge {
		s.swept = now
		maps.DeleteFunc(s.byName, func(_ string, seen *sighting) bool { return now.Sub(seen.last) > maxListAge })
	}
}

// worseSince reports whether a tool has been seen in a worse form after a time.
func (s *sightings) worseSince(tool *toolsfilter.Tool, since time.Time) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	seen := s.byName[tool.Name]
	if seen == nil || !seen.last.After(since) {
		return false
	}
	for _, at := range seen.atLevel[tool.Class.Level+1:] {
		if at.After(since) {
			return true
		}
	}
	return seen.unpinned.After(since) && !tool.Class.Unpinned()
}
