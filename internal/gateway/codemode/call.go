package codemode

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/dustin/go-humanize"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/interact"
)

// scriptCall is one call of a script. It is the Upstream that takes each of the
// call's rounds to the gate, and the Client that passes its questions outward.
type scriptCall struct {
	*script
	source *source
	entry  *entry
	// refusal is the gate's error for the last round, if it had one.
	refusal error
	// progressBase is how far the script had got when this call first reported.
	progressBase *float64
}

// Call implements sandbox.Host.
func (s *script) Call(ctx context.Context, namespace, name string, arguments []byte) ([]byte, error) {
	src := s.sourceAt(namespace)
	if src == nil || src.API != nil && name != "" {
		return nil, scriptErrorf("There is no function %.100s. Nothing was sent to the server.", name)
	}
	c := &scriptCall{script: s, source: src, entry: new(entry)}
	c.setLabel(cmp.Or(name, "request"))
	s.mu.Lock()
	s.calls = append(s.calls, c.entry)
	s.mu.Unlock()

	s.batch.running.Add(1)
	defer s.batch.running.Add(-1)
	var value []byte
	result, err := c.perform(ctx, name, arguments)
	if err = s.offerReplay(err); err == nil {
		value, err = src.unwrap(result)
	} else if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Result != nil {
		_, err = src.unwrap(refusal.Result)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.entry.close(value, err, s.returned)
	return value, err
}

// setLabel names the call for the list of what the script has done.
func (c *scriptCall) setLabel(label string) {
	if c.source.namespace != "" {
		label = c.source.namespace + ": " + label
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entry.label = clip(label, maxLabel)
}

func (c *scriptCall) perform(ctx context.Context, name string, arguments []byte) ([]byte, error) {
	call, err := c.source.resolve(name, arguments, func() (listing gate.ToolList, down bool, err error) {
		err = c.withCurrentRequest(ctx, nil, func(ctx context.Context, req *upstream.Request) (err error) {
			listing, err = c.source.Tools.ListTools(ctx, req)
			return err
		})
		return listing, c.source.isDown(err), err
	})
	if call.label != "" {
		c.setLabel(call.label)
	}
	if err = cmp.Or(c.rounded.check(arguments), err); err != nil {
		return nil, err
	}
	if int64(len(call.arguments)) > c.MaxBody {
		limit := humanize.IBytes(uint64(max(c.MaxBody, 0)))
		return nil, scriptErrorf("The call is over the limit of %s (max_body). Nothing was sent to the server.", limit)
	}
	meta := c.first.Message.Meta
	if rawjson.Get(meta, "progressToken") != nil { // each request under way needs its own
		meta = rawjson.Set(meta, rawjson.M("progressToken", wire.NewID()))
	}
	req, err := c.first.Derive(wire.ToolsCall, rawjson.Object(
		rawjson.M("name", rawjson.Quote(call.tool)),
		rawjson.M("arguments", call.arguments),
		rawjson.M("_meta", meta),
	))
	if err != nil {
		return nil, err
	}
	c.calling.RLock()
	defer c.calling.RUnlock()
	result, err := interact.Call(ctx, c, req, c)
	if err != nil {
		return nil, cmp.Or(c.refusal, err)
	}
	return result, nil
}

// Send takes one round through the gate, as the caller is known now: between
// rounds its token may have changed.
func (c *scriptCall) Send(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	if !req.Message.IsRequest() { // an older client's answer
		return c.source.Tools.Send(ctx, req, sink)
	}
	c.refusal = c.withCurrentRequest(ctx, c.entry, func(ctx context.Context, current *upstream.Request) error {
		rec, err := c.source.Tools.SendFromScript(ctx, current.WithMessage(req.Message), sink)
		c.mu.Lock()
		c.entry.record(rec)
		c.mu.Unlock()
		return err
	})
	return c.refusal
}

// offerReplay stops the script for a refusal that only the client can act on: a
// scope challenge, or a session that has ended. The client then sends the whole
// script again, so if that has changed anything the refusal is an ordinary error.
func (s *script) offerReplay(err error) error {
	refusal, ok := errors.AsType[*wire.Error](err)
	if !ok {
		return err
	}
	challenge := refusal.Header.Get("Www-Authenticate") != "" ||
		rawjson.Get(refusal.Result, "_meta", "mcp/www_authenticate") != nil
	lostSession := refusal.Status == http.StatusNotFound && s.first.Session != ""
	if !challenge && !lostSession {
		return err
	}
	s.calling.Lock()
	defer s.calling.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.replay != nil:
	case !s.calls.changed():
		s.replay = new(*refusal)
		if !challenge {
			s.replay.Header = http.Header{} // an error with a header keeps its HTTP status
		}
		s.stop(err)
	case challenge:
		return scriptError(refusal.Message + " The client was not asked to sign in again, " +
			"because it would then repeat the changes that this script has made. " +
			"Make this call in a script of its own.")
	}
	return err
}
