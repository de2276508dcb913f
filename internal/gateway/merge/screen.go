package merge

import (
	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// screen lets a server speak only of the requests that went to it. Clients match a response or a
// progress report with their request on whatever stream it comes, and their ids are easy to guess.
type screen struct {
	client *client
	server *server
	// own is the request whose stream this is. It is nil on a stream that only listens, and after the response.
	own *sentRequest
}

// passes reports whether a message, or a piece of one, may go to the client. The id may come last,
// so a long message is judged at the piece that closes it. What came before is of no use without that.
func (sc *screen) passes(p sse.Part, summary *wire.Summary) bool {
	to := summary.AddressOf(p.Data)
	if p.More && !to.Closed {
		return true
	}
	if to.Ambiguous || to.ProgressToken != "" && !sc.mayReport(to.ProgressToken) {
		return false
	}
	if summary.Method == wire.Cancelled && sc.client.session == nil {
		return false // a modern server asks nothing, so this would end a request of the client's
	}
	isResponse := summary.Response() || summary.Method == ""
	if !isResponse || to.ID == "" {
		return true
	}
	if !sc.mayAnswer(to.ID) {
		return false
	}
	if !p.More {
		sc.noteResponse(to.ID, summary.Result)
	}
	return true
}

func (sc *screen) mayReport(token string) bool {
	if sc.own != nil && token == sc.own.token {
		return true
	}
	return sc.client.session != nil && sc.client.session.requests.serverOfToken(token) == sc.server
}

func (sc *screen) mayAnswer(id string) bool {
	if sc.own != nil && id == sc.own.id {
		return true
	}
	return sc.client.session != nil && sc.client.session.requests.serverOf(id) == sc.server
}

func (sc *screen) noteResponse(id string, isResult bool) {
	if sc.own != nil && id == sc.own.id {
		sc.own = nil
	}
	if sc.client.session == nil {
		return
	}
	r := sc.client.session.requests.answer(id, sc.server)
	if r != nil && r.succeeded != nil && isResult {
		r.succeeded()
	}
}
