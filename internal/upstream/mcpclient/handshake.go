package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync/atomic"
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
	// errOlder is ErrNotModern from a server that is not just broken.
	errOlder = fmt.Errorf("%w: %w", ErrNotModern, wire.Errorf(http.StatusBadGateway, wire.CodeInternal,
		"Nothing was sent, since the upstream does not speak %s any more. Connect again.", wire.Modern))
	// ErrNotLegacy is in the error of a server that has refused initialize.
	ErrNotLegacy = errors.New("it refused initialize")
)

// open connects, and then makes sure of the server with greet.
func open(ctx context.Context, kind *Connector, toolChanges *atomic.Uint64, req *upstream.Request, greet func(context.Context, *link) error) (*link, error) {
	l := &link{
		kind: kind, toolChanges: toolChanges, first: req.WithMessage(new(wire.Message)),
		exchanges: map[uint64]*exchange{}, questions: map[string]context.CancelFunc{}, uris: map[string]int{},
	}
	l.logLevel.Store(math.MaxInt32)
	// Other requests may be waiting for this link, so it does not end with the first.
	ctx = context.WithoutCancel(ctx)
	l.ctx, l.stop = context.WithCancelCause(ctx)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	l.transport = kind.New(l.ctx, l)
	err := l.transport.Open(ctx, l.first)
	if err == nil {
		err = greet(ctx, l)
	}
	if err == nil {
		return l, nil
	}
	if ctx.Err() != nil {
		err = l.fault(fmt.Sprintf("did not answer within %v of its start", startTimeout))
	}
	l.close()
	return nil, NotSent(err)
}

// initialize returns the greeting of an older server, as from a client with that profile.
func initialize(profile upstream.Profile) func(context.Context, *link) error {
	return func(ctx context.Context, l *link) (err error) {
		capabilities, info := profile.Introduction()
		l.described, err = l.call(ctx, l.first, wire.Initialize, wire.InitializeParams(profile.Revision, capabilities, info), nil)
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Status < http.StatusInternalServerError {
			// As it is, this would pass for the answer to the caller's own request.
			return fmt.Errorf("%w: %w", ErrNotLegacy, l.fault(fmt.Sprintf("refused initialize with %.300q", refusal.Message)))
		}
		if err != nil {
			return err
		}
		if t, ok := l.transport.(versioned); ok {
			t.agreed(rawjson.Text(l.described, "protocolVersion"))
		}
		if err = l.post(wire.Initialized, wire.Request(nil, wire.Initialized, nil)); err != nil {
			return err
		}
		if l.kind.Local && interact.CanAnswer(capabilities, "roots/list") {
			// Many ask for roots at once. That must not be taken for a call's question; see ask.
			_ = l.aside("ping")
		}
		return nil
	}
}

// versioned is a Transport that must be told the revision that was agreed.
type versioned interface{ agreed(version string) }

// discover is the greeting of a server that may be modern. An older one refuses
// it, exits, or ignores it. An answer to a later request tells the last from a
// server that is slow to start.
func discover(ctx context.Context, l *link) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	capabilities, info := upstream.Profile{}.Introduction()
	followUp := func(wait time.Duration, method string, params []byte) *time.Timer {
		return time.AfterFunc(wait, func() {
			_, _ = l.call(ctx, l.first, method, params, nil) // a refusal is an answer too
			time.AfterFunc(probeGrace, func() { cancel(errOlder) })
		})
	}
	// A server of both eras that is slow to start reads all three, and keeps to the
	// era of the first that is not server/discover. So the ping is a modern request.
	params := rawjson.Object(rawjson.M("_meta", wire.Meta(nil, wire.Modern, capabilities, info)))
	defer followUp(probeGrace, "ping", params).Stop()
	defer followUp(probeSilence, wire.Initialize, wire.InitializeParams(wire.Legacy[0], capabilities, info)).Stop()
	result, err := l.call(ctx, l.first, wire.Discover, params, nil)
	if _, ended := errors.AsType[*retrypolicy.Failure](err); ended {
		return fmt.Errorf("%w: %w", ErrNotModern, NotSent(err))
	}
	if errors.Is(context.Cause(ctx), errOlder) {
		return errOlder
	}
	modern, err := IsModern(result, err)
	if err == nil && !modern {
		return errOlder
	}
	return err
}

// IsModern reads a server's era from its answer to server/discover, as the
// specification says: a result or a modern error means modern, and any other
// refusal older. The error is that of a server which gave no answer.
func IsModern(discovered []byte, err error) (bool, error) {
	versions := rawjson.Get(discovered, "supportedVersions")
	refusal, refused := errors.AsType[*wire.Error](err)
	failure, _ := errors.AsType[*retrypolicy.Failure](err)
	switch {
	case err == nil:
	case failure != nil && failure.Status == http.StatusInternalServerError:
		return false, nil // how some older servers take a request outside a session
	case !refused || refusal.Status >= http.StatusInternalServerError:
		return false, err
	case refusal.Code == wire.CodeBadVersion:
		versions = rawjson.Get(refusal.Data, "supported")
	default:
		return refusal.Code == wire.CodeHeaderMismatch || refusal.Code == wire.CodeNoCapability, nil
	}
	return slices.ContainsFunc(rawjson.Elements(versions), func(v []byte) bool {
		version, _ := rawjson.String(v)
		return version >= wire.Modern
	}), nil
}
