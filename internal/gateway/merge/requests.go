package merge

import (
	"slices"
	"sync"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// maxLingering bounds a session's requests that are remembered past their own streams. The oldest
// then goes, and can still be answered on a resumed stream.
const maxLingering = 256

// address is a request's id and progress token, in the form of [wire.KeyOf].
type address struct{ id, token string }

func addressOf(m *wire.Message) address {
	of := address{id: wire.KeyOf(m.ID)}
	if m.Meta != nil {
		of.token = wire.KeyOf(rawjson.Get(m.Meta, "progressToken"))
	}
	return of
}

// sentRequest is a client's request that went to a server.
type sentRequest struct {
	address
	server *server
	// isTask is true if its progress goes on after the response.
	isTask bool
	// succeeded is called before the client gets a result. Optional.
	succeeded func()
}

// sentRequests holds the requests of an older client that a server may still speak of.
type sentRequests struct {
	mu            sync.Mutex
	byID, byToken map[string]*sentRequest
	// lingering holds those whose own streams have ended, oldest first.
	lingering []*sentRequest
}

func (s *sentRequests) add(r *sentRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]*sentRequest{}
		s.byToken = map[string]*sentRequest{}
	}
	s.byID[r.id] = r
	if r.token != "" {
		s.byToken[r.token] = r
	}
}

// reuse takes an id and a token from any server that has them, since the client has given them to a new request.
func (s *sentRequests) reuse(of address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, of.id)
	delete(s.byToken, of.token)
}

// serverOf returns the server that has yet to answer a request, or nil.
func (s *sentRequests) serverOf(id string) *server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.byID[id]; r != nil {
		return r.server
	}
	return nil
}

// serverOfToken returns the server that may report progress under a token, or nil.
func (s *sentRequests) serverOfToken(token string) *server {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.byToken[token]; r != nil {
		return r.server
	}
	return nil
}

// answer notes a server's response, and returns its request or nil.
func (s *sentRequests) answer(id string, from *server) *sentRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.byID[id]
	if r == nil || r.server != from {
		return nil
	}
	delete(s.byID, id)
	if !r.isTask {
		s.remove(r)
	}
	return r
}

// streamEnded keeps a request that its server may yet speak of on another stream.
func (s *sentRequests) streamEnded(r *sentRequest, refused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if refused {
		s.remove(r)
	}
	if s.isGone(r) {
		return
	}
	s.lingering = append(slices.DeleteFunc(s.lingering, s.isGone), r)
	if len(s.lingering) > maxLingering {
		s.remove(s.lingering[0])
	}
}

func (s *sentRequests) isGone(r *sentRequest) bool {
	return s.byID[r.id] != r && s.byToken[r.token] != r
}

func (s *sentRequests) remove(r *sentRequest) {
	if s.byID[r.id] == r {
		delete(s.byID, r.id)
	}
	if s.byToken[r.token] == r {
		delete(s.byToken, r.token)
	}
}
