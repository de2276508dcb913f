// Package confirm holds a call back until a person has seen it and agreed: in
// the client, by elicitation, or else in a browser, at /approve. An approval is
// for one caller, tool and arguments, is used once, and expires. All state is in
// the store or sealed, so any replica can take any step.
package confirm

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

const (
	// lifetime is how long a person has to answer, and then the agent to use the answer.
	lifetime = 10 * time.Minute
	// maxArguments is more than anyone would read, and bounds what is stored.
	maxArguments = 256 << 10
)

// Approvals is the state that the endpoints of one site share.
type Approvals struct {
	url     string
	log     *slog.Logger
	key     []byte
	aead    cipher.AEAD
	pending oauthsrv.Records[call]
	answers oauthsrv.Records[answer]
	spent   oauthsrv.Records[struct{}]
	waiting waiting
}

// call is a call as a person is shown it.
type call struct {
	ID        string       `json:"id"`
	Endpoint  string       `json:"endpoint"`
	Caller    string       `json:"caller"`
	Account   string       `json:"account"`
	ByAdmin   bool         `json:"by_admin"` // no person stands behind the caller
	Tool      string       `json:"tool"`
	Level     policy.Level `json:"level"`
	Arguments string       `json:"arguments"`
	Asked     time.Time    `json:"asked"`
}

type answer struct {
	Approved bool `json:"approved"`
}

// New returns the approvals of the site at url.
func New(ctx context.Context, url string, store *oauthsrv.Store, log *slog.Logger) (*Approvals, error) {
	a := &Approvals{
		url: url, log: log,
		pending: oauthsrv.Records[call]{Store: store, Kind: "confirm-pending " + url, PerOwner: maxWaiting, Total: 2000},
		answers: oauthsrv.Records[answer]{Store: store, Kind: "confirm-answer", PerOwner: 200, Total: 100_000},
		spent:   oauthsrv.Records[struct{}]{Store: store, Kind: "confirm-spent"},
	}
	var err error
	if a.key, err = store.Secret(ctx, "confirm-id"); err != nil {
		return nil, err
	}
	sealKey, err := store.Secret(ctx, "confirm-state")
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(sealKey)
	if err == nil {
		a.aead, err = cipher.NewGCMWithRandomNonce(block)
	}
	return a, err
}

// id names a thing by its parts, in a way that cannot be guessed.
func (a *Approvals) id(parts ...string) string {
	mac := hmac.New(sha256.New, a.key)
	fmt.Fprintf(mac, "%q", parts)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:24])
}

// Rule is the confirmation that one endpoint asks for.
type Rule struct {
	*Approvals
	// Endpoint is its URL.
	Endpoint string
	// Level is the lowest that needs confirming.
	Level policy.Level
	// Browser never trusts a client to ask.
	Browser bool
	// NoPage says that nobody can sign in to /approve.
	NoPage bool
}

// Confirm returns when an allowed call may go on, with the sink for its answer.
// It may change the request's message. Any error is the answer to send in its place.
func (r *Rule) Confirm(ctx context.Context, req *upstream.Request, sink upstream.Sink) (upstream.Sink, error) {
	if req.Decision.Level < r.Level || !req.IsCall() {
		return sink, nil
	}
	c, err := r.describe(req)
	if err != nil {
		return nil, err
	}
	// Elicitation trusts the client to ask a person. Behind a key there may be none.
	elicit := req.Elicits && !r.Browser && !c.ByAdmin && req.Method() == wire.ToolsCall
	switch {
	case req.Modern():
		sink, err = r.inRounds(ctx, req, sink, c, elicit)
	case elicit:
		sink, err = r.onStream(ctx, req, sink, c)
	default:
		err = r.inBrowser(ctx, req, c)
	}
	if errors.Is(err, oauthsrv.ErrUnavailable) {
		r.log.Error("a call cannot be confirmed", "error", err.Error())
		return nil, wire.Errorf(http.StatusServiceUnavailable, wire.CodeInternal, "The call needs a person's approval, and the gate cannot record one at the moment. Nothing was sent to the server.")
	}
	return sink, err
}

func (r *Rule) describe(req *upstream.Request) (call, error) {
	m, caller := req.Message, req.Caller
	tool, arguments := m.Name, m.Arguments
	if m.Method != wire.ToolsCall {
		tool, arguments = "method:"+m.Method, rawjson.Set(m.Params, rawjson.M("_meta", nil), rawjson.M("requestState", nil), rawjson.M("inputResponses", nil))
	}
	if len(arguments) > maxArguments {
		return call{}, refused(req, "The call needs a person's approval, and its arguments are over the limit of %d KiB that one can be shown.", maxArguments>>10)
	}
	if arguments == nil || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	return call{
		ID:       r.id("call", r.Endpoint, caller.ID, m.Method, tool, string(rawjson.Canonical(arguments))),
		Endpoint: r.Endpoint, Caller: caller.ID, Account: cmp.Or(caller.Email, caller.ID),
		ByAdmin: caller.Kind != policy.Owner && caller.Kind != policy.Person && caller.Kind != policy.External,
		Tool:    tool, Level: req.Decision.Level, Arguments: string(arguments), Asked: time.Now(),
	}, nil
}

func refused(req *upstream.Request, format string, args ...any) error {
	return req.Refusal(fmt.Sprintf(format, args...) + " Nothing was sent to the server.")
}

func declined(req *upstream.Request) error {
	return refused(req, "The person did not approve this call. Do not try it again unless they ask you to.")
}

// inBrowser uses the answer that was given at /approve, or asks for one.
func (r *Rule) inBrowser(ctx context.Context, req *upstream.Request, c call) error {
	if r.NoPage {
		return refused(req, "The call needs a person's approval, and this client cannot ask for one: use a client that supports elicitation.")
	}
	switch a, found, err := r.answers.Take(ctx, c.ID); {
	case err != nil || found && a.Approved:
		return err
	case found:
		return declined(req)
	}
	if err := r.pending.Put(ctx, c.ID, c.Caller, c, time.Now().Add(lifetime)); err != nil {
		return err
	}
	who := "the person who signed in"
	if c.ByAdmin {
		who = "an admin of this server"
	}
	return refused(req, "This call has the level %s, and needs approval. Ask %s to open %s%s?call=%s within %d minutes. Once it is approved, repeat the call with the same arguments.",
		c.Level, who, r.url, Path, c.ID, int(lifetime.Minutes()))
}
