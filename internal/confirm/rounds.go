package confirm

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/sse"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
)

const (
	statePrefix = "reach:confirm:"
	questionKey = "reach-confirm"
)

// state is the sealed requestState of a call that needs confirming.
type state struct {
	Nonce   string    `json:"nonce"`
	Expires time.Time `json:"expires"`
	// Approved is true in the upstream's own rounds, after the person has agreed.
	Approved bool `json:"approved,omitempty"`
	// State and Responses are the upstream's, carried through the gate's round.
	State     json.RawMessage `json:"state,omitempty"`
	Responses json.RawMessage `json:"responses,omitempty"`
}

// seal returns the state as a requestState that opens only for the same call.
func (a *Approvals) seal(c call, s state) []byte {
	s.Nonce, s.Expires = rand.Text(), time.Now().Add(lifetime)
	plain, _ := json.Marshal(s) // its raw members have been parsed
	return rawjson.Quote(statePrefix + base64.RawURLEncoding.EncodeToString(a.aead.Seal(nil, nil, plain, []byte(c.ID))))
}

func (a *Approvals) open(c call, sealed string) (s state, ok bool) {
	box, err := base64.RawURLEncoding.Strict().DecodeString(sealed)
	if err == nil {
		box, err = a.aead.Open(nil, nil, box, []byte(c.ID))
	}
	return s, err == nil && json.Unmarshal(box, &s) == nil && time.Now().Before(s.Expires)
}

// inRounds confirms a modern client's call.
func (r *Rule) inRounds(ctx context.Context, req *upstream.Request, sink upstream.Sink, c call, elicit bool) (upstream.Sink, error) {
	m := req.Message
	text, _ := rawjson.String(m.RequestState)
	var err error
	switch sealed, ours := strings.CutPrefix(text, statePrefix); {
	case ours:
		err = r.resume(ctx, req, c, sealed, elicit)
	case elicit:
		err = &wire.Error{Status: http.StatusOK, Message: "The call needs a person's approval.", Result: wire.InputRequired(
			rawjson.Object(rawjson.M(questionKey, wire.InputRequest("elicitation/create", c.elicitation()))),
			r.seal(c, state{State: m.RequestState, Responses: m.InputResponses}),
		)}
	default:
		err = r.inBrowser(ctx, req, c)
	}
	return &approvedSink{Sink: sink, approvals: r.Approvals, call: c}, err
}

// resume checks and spends the state that a client has brought back, and gives
// the request the upstream's own state in its place.
func (r *Rule) resume(ctx context.Context, req *upstream.Request, c call, sealed string, elicit bool) error {
	m := req.Message
	s, ok := r.open(c, sealed)
	if !ok || !s.Approved && !elicit {
		return refused(req, "The approval is not for this caller, tool and arguments, or it has expired. Make the call afresh.")
	}
	if first, err := r.spent.Claim(ctx, s.Nonce, struct{}{}, s.Expires.Add(time.Minute)); err != nil {
		return err
	} else if !first {
		return refused(req, "The approval has already been used. Make the call afresh if it is to be done again.")
	}
	if s.Approved {
		s.Responses = m.InputResponses
	} else if !accepted(rawjson.Get(m.InputResponses, questionKey)) {
		return declined(req)
	}
	params := rawjson.Set(m.Params, rawjson.M("requestState", s.State), rawjson.M("inputResponses", s.Responses))
	restored, refusal := wire.Parse(rawjson.Set(m.Raw, rawjson.M("params", params)))
	if refusal != nil {
		return refusal
	}
	req.Message = restored
	return nil
}

// approvedSink carries the approval through the upstream's own rounds, so that
// the person is not asked again for each.
type approvedSink struct {
	upstream.Sink
	approvals *Approvals
	call      call
	within    bool
}

func (s *approvedSink) Write(p sse.Part) error {
	whole := !s.within && !p.More
	if s.within = p.More; whole && wire.Scan(p.Data).InputRequired {
		sealed := s.approvals.seal(s.call, state{Approved: true, State: rawjson.Get(p.Data, "result", "requestState")})
		p = p.With(rawjson.SetIn(p.Data, []string{"result"}, rawjson.M("requestState", sealed)))
	}
	return s.Sink.Write(p)
}
