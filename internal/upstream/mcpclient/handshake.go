package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

const (
	// startTimeout leaves time to report a server that hangs within the retry budget.
	startTimeout = 25 * time.Second
	// probeGrace is how long server/discover may lag behind a request sent after it.
	probeGrace = time.Second
	// probeSilence is how long a server may ignore all but initialize before it is sent that.
	probeSilence = 10 * time.Second
)

var (
	// ErrNotModern is in the error of a server that has refused server/discover, or ended at it.
	ErrNotModern = errors.New("it did not take " + wire.Discover)
	// ErrDiscoverRefused is the ErrNotModern of a server that is running, and so has not just crashed.
	ErrDiscoverRefused = fmt.Errorf("%w: %w", ErrNotModern,
		badGateway("Nothing was sent, since the upstream does not speak %s any more. Connect again.", wire.Modern))
	// ErrNotLegacy is in the error of a server that has refused initialize.
	ErrNotLegacy = errors.New("it refused initialize")
)

// Handshake is the outcome of an attempt to open a connection.
type Handshake struct {
	// Modern is true if the server was sent server/discover, and false for initialize.
	Modern bool
	// Err is nil if the connection is now open.
	Err error
}

// open starts a connection, and makes the handshake of the key's era. Only an older server is told the profile.
func (p *Pool) open(ctx context.Context, k key, req *upstream.Request, profile upstream.Profile) (*conn, error) {
	// Other requests may be waiting for this connection, so it does not end with the first.
	ctx = context.WithoutCancel(ctx)
	c := newConn(ctx, p, req)

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := c.handshake(ctx, k.modern, profile)
	if err != nil && ctx.Err() != nil {
		err = c.connectError(fmt.Sprintf("did not answer within %v of its start", startTimeout))
	}
	err = NotSent(err)
	p.report(Handshake{Modern: k.modern, Err: err})
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *conn) handshake(ctx context.Context, modern bool, profile upstream.Profile) error {
	if err := c.transport.Open(ctx, c.opener); err != nil {
		return err
	}
	if modern {
		return c.discover(ctx)
	}
	return c.initialize(ctx, profile)
}

// initialize makes the handshake of the older era, as a client with that profile would.
func (c *conn) initialize(ctx context.Context, profile upstream.Profile) error {
	capabilities, info := profile.Introduction()
	params := wire.InitializeParams(profile.Revision, capabilities, info)
	result, err := c.call(ctx, c.opener, wire.Initialize, params, nil)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Status < http.StatusInternalServerError {
		// Passed on as it is, the refusal would look like the answer to the caller's own request.
		what := fmt.Sprintf("refused initialize with %.300q", refusal.Message)
		return fmt.Errorf("%w: %w", ErrNotLegacy, c.connectError(what))
	}
	if err != nil {
		return err
	}

	c.initializeResult = result
	if t, ok := c.transport.(versioned); ok {
		t.setVersion(rawjson.Text(result, "protocolVersion"))
	}
	if err := c.post(wire.Initialized, wire.Request(nil, wire.Initialized, nil)); err != nil {
		return err
	}
	if c.connector.Local && interact.CanAnswer(capabilities, "roots/list") {
		// Many servers ask for roots at once. The ping lets that question arrive
		// before any call, so that it is not taken for the call's; see conn.ask.
		_ = c.ownRequest("ping")
	}
	return nil
}

// versioned is a Transport that must be told the revision that was agreed.
type versioned interface{ setVersion(version string) }

// discover makes the handshake of the modern era. An older server refuses it,
// exits, or ignores it. One that ignores it answers a later request, which
// tells it from a server that is only slow to start.
func (c *conn) discover(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	followUp := func(wait time.Duration, method string, params []byte) *time.Timer {
		return time.AfterFunc(wait, func() {
			_, _ = c.call(ctx, c.opener, method, params, nil) // a refusal is an answer too
			time.AfterFunc(probeGrace, func() { cancel(ErrDiscoverRefused) })
		})
	}

	// A server of both eras that is slow to start reads all three, and keeps to the
	// era of the first that is not server/discover. So the ping is a modern request.
	capabilities, info := upstream.Profile{}.Introduction()
	params := rawjson.Object(rawjson.M("_meta", wire.Meta(nil, wire.Modern, capabilities, info)))
	ping := followUp(probeGrace, "ping", params)
	defer ping.Stop()
	initialize := followUp(probeSilence, wire.Initialize, wire.InitializeParams(wire.Legacy[0], capabilities, info))
	defer initialize.Stop()

	result, err := c.call(ctx, c.opener, wire.Discover, params, nil)
	if _, ended := errors.AsType[*retrypolicy.Failure](err); ended {
		return fmt.Errorf("%w: %w", ErrNotModern, NotSent(err))
	}
	if errors.Is(context.Cause(ctx), ErrDiscoverRefused) {
		return ErrDiscoverRefused
	}
	return CheckDiscover(result, err)
}

// CheckDiscover says how a server took server/discover, from its result or error. As the
// specification says, a modern error counts as success, and any other refusal is
// ErrDiscoverRefused. The error of a server that gave no answer comes back as it is.
func CheckDiscover(result []byte, err error) error {
	if err == nil {
		return checkVersions(rawjson.Get(result, "supportedVersions"))
	}
	if failure, ok := errors.AsType[*retrypolicy.Failure](err); ok && failure.Status == http.StatusInternalServerError {
		return ErrDiscoverRefused // Some older servers answer so to any request outside a session.
	}
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok || refusal.Status >= http.StatusInternalServerError {
		return err
	}
	switch refusal.Code {
	case wire.CodeBadVersion:
		return checkVersions(rawjson.Get(refusal.Data, "supported"))
	case wire.CodeHeaderMismatch, wire.CodeNoCapability:
		return nil
	}
	return ErrDiscoverRefused
}

// checkVersions returns ErrDiscoverRefused unless an array of revisions has a modern one.
func checkVersions(versions []byte) error {
	for _, element := range rawjson.Elements(versions) {
		if version, _ := rawjson.String(element); version >= wire.Modern {
			return nil
		}
	}
	return ErrDiscoverRefused
}
