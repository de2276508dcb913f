package status

import (
	"fmt"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/policy"
)

// listWait is how long the page waits for a tool list. The listing continues after
// that, and the next load shows how it ended.
const listWait = 1500 * time.Millisecond

// Endpoint is what the page shows of one endpoint.
type Endpoint struct {
	Path, URL string
	Policy    *policy.Policy
	Activity  *Activity
	// Survey lists the upstream, within some limit of time.
	Survey func(admin *policy.Caller) (*gate.Listing, error)
	// Facts describes the upstream and the endpoint's checks, as they are now.
	Facts func() []Fact
	// Problem says what is wrong with the lock file, or returns "".
	Problem func() string

	mu      sync.Mutex
	surveys map[string]*survey // by admin: a list may depend on who asks
}

// Fact is a line in the endpoint's description.
type Fact struct {
	Name, Value string
	Bad         bool
}

// survey is what is last known of the upstream's tools.
type survey struct {
	listing *gate.Listing // the last that succeeded
	err     error         // of the last that ended
	running chan struct{} // closed when the one in progress ends, or nil
	began   time.Time
}

// survey lists the upstream, at most once at a time for each admin.
func (e *Endpoint) survey(admin *policy.Caller) survey {
	e.mu.Lock()
	if e.surveys == nil {
		e.surveys = map[string]*survey{}
	}
	s := e.surveys[admin.ID]
	if s == nil {
		s = new(survey)
		e.surveys[admin.ID] = s
	}
	if s.running == nil {
		s.running = make(chan struct{})
		s.began = time.Now()
		go e.run(s, admin)
	}
	running := s.running
	deadline := s.began.Add(listWait)
	e.mu.Unlock()

	select {
	case <-running:
	case <-time.After(time.Until(deadline)):
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	known := *s
	if s.running != running {
		known.running = nil // the listing that this load waited for has ended
	}
	return known
}

func (e *Endpoint) run(s *survey, admin *policy.Caller) {
	listing, err := e.surveyRecovering(admin)
	e.mu.Lock()
	defer e.mu.Unlock()
	s.err = err
	if err == nil {
		s.listing = listing
	}
	close(s.running)
	s.running = nil
}

// surveyRecovering turns a later handler's panic into an error. net/http recovers only on its own goroutines.
func (e *Endpoint) surveyRecovering(admin *policy.Caller) (_ *gate.Listing, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a handler panicked: %.200v", p)
		}
	}()
	return e.Survey(admin)
}

// health is the upstream's state in a word, with a CSS class and the evidence.
type health struct{ Class, Word, Detail string }

func (s survey) health(h history) health {
	switch {
	case s.err != nil:
		return health{"bad", "Upstream failing", s.err.Error()}
	case s.running != nil:
		return health{"warn", "Upstream slow", "The upstream has not listed its tools yet. " +
			"It may be starting, down or stuck. Reload to see how the attempt ends."}
	case h.Failed.After(h.Answered) && time.Since(h.Failed) < 5*time.Minute:
		return health{"warn", "Last call failed",
			"The upstream did not answer the last call. The server's log says why."}
	}
	return health{Class: "good", Word: "Upstream healthy"}
}
