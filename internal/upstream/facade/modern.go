package facade

import (
	"context"
	"errors"
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/converse"
	"github.com/caddy-reach/caddy-reach/internal/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
)

// CheckModern returns the refusal of a request that no modern server takes, or nil.
func CheckModern(req *upstream.Request) error {
	m := req.Message
	switch {
	case m == nil:
		return &wire.Error{
			Status: http.StatusMethodNotAllowed, Code: wire.CodeInvalidRequest, Header: http.Header{"Allow": {"POST"}},
			Message: "Revision " + req.Version + " takes only POST.",
		}
	case !m.IsRequest():
		return nil
	case m.Version == "" || len(m.Capabilities) == 0 || m.Capabilities[0] != '{':
		return invalidParams("The request's _meta needs " + wire.MetaVersion + " and " + wire.MetaCapabilities + ".")
	}
	switch m.Method {
	case wire.Initialize, "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe":
		if m.Version == wire.Modern {
			return MethodNotFound(req)
		}
	}
	return nil
}

func badVersion(requested string) *wire.Error {
	refusal := wire.Errorf(http.StatusBadRequest, wire.CodeBadVersion, "Unsupported protocol version %.40q.", requested)
	refusal.Data = rawjson.Object(rawjson.M("supported", supportedVersions), rawjson.M("requested", rawjson.Quote(requested)))
	return refusal
}

var supportedVersions = rawjson.Strings(append([]string{wire.Modern}, wire.Legacy[:3]...))

func (s *Server) serveModern(ctx context.Context, req *upstream.Request, sink upstream.Sink) error {
	if err := CheckModern(req); err != nil {
		return err
	}
	m := req.Message
	switch {
	case !m.IsRequest():
		return upstream.Answer(sink, converse.Accepted, nil)
	case m.Version != wire.Modern:
		return badVersion(m.Version)
	}
	p := &Peer{Request: req, Profile: Profile{Capabilities: m.Capabilities, Info: m.ClientInfo}, LogLevel: rawjson.Text(m.Meta, wire.MetaLogLevel)}
	switch {
	case p.LogLevel != "" && Severity(p.LogLevel) < 0:
		return invalidParams(wire.MetaLogLevel + " is not a log level.")
	case m.Method == wire.Discover:
		return converse.Run(ctx, req, sink, func(ctx context.Context, _ converse.Client) ([]byte, error) { return s.discover(ctx, p) })
	case m.Method == wire.Listen:
		return converse.Run(ctx, req, sink, func(ctx context.Context, c converse.Client) ([]byte, error) { return nil, s.listen(ctx, p, c) })
	}
	return s.desk.Run(ctx, req, sink, func(ctx context.Context, client converse.Client) ([]byte, error) {
		result, err := s.call(p)(ctx, client)
		if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == wire.CodeNoResource {
			renumbered := *refusal
			renumbered.Code, err = wire.CodeInvalidParams, &renumbered
		}
		return result, err
	})
}

func (s *Server) discover(ctx context.Context, p *Peer) ([]byte, error) {
	described, err := s.backend.Describe(ctx, p)
	if err != nil {
		return nil, err
	}
	result := rawjson.SetIn(described, []string{"_meta"}, rawjson.M(wire.MetaServerInfo, rawjson.Get(described, "serverInfo")))
	// Tasks work differently in the two eras, and are not bridged.
	result = rawjson.SetIn(result, []string{"capabilities"}, rawjson.M("tasks", nil))
	return rawjson.Set(result, rawjson.M("supportedVersions", supportedVersions), rawjson.M("protocolVersion", nil), rawjson.M("serverInfo", nil)), nil
}

// The members of the filter of subscriptions/listen.
const (
	toolsFilter     = "toolsListChanged"
	promptsFilter   = "promptsListChanged"
	resourcesFilter = "resourcesListChanged"
	urisFilter      = "resourceSubscriptions"
)

// Filter returns the interest as the filter of subscriptions/listen.
func (i Interest) Filter() []byte {
	var members []rawjson.Member
	for _, list := range []struct {
		name   string
		wanted bool
	}{{toolsFilter, i.Tools}, {promptsFilter, i.Prompts}, {resourcesFilter, i.Resources}} {
		if list.wanted {
			members = append(members, rawjson.M(list.name, rawjson.Bool(true)))
		}
	}
	if len(i.URIs) > 0 {
		members = append(members, rawjson.M(urisFilter, rawjson.Strings(i.URIs)))
	}
	return rawjson.Object(members...)
}

func (s *Server) listen(ctx context.Context, p *Peer, client converse.Client) error {
	described, err := s.backend.Describe(ctx, p)
	if err != nil {
		return err
	}
	filter := rawjson.Get(p.Message.Params, "notifications")
	has := func(feature, capability string) bool {
		return rawjson.IsTrue(described, "capabilities", feature, capability)
	}
	interest := Interest{
		Tools:     rawjson.IsTrue(filter, toolsFilter) && has("tools", "listChanged"),
		Prompts:   rawjson.IsTrue(filter, promptsFilter) && has("prompts", "listChanged"),
		Resources: rawjson.IsTrue(filter, resourcesFilter) && has("resources", "listChanged"),
	}
	for _, value := range rawjson.Elements(rawjson.Get(filter, urisFilter)) {
		if uri, ok := rawjson.String(value); ok && has("resources", "subscribe") {
			interest.URIs = append(interest.URIs, uri)
		}
	}
	if len(interest.URIs) > maxSubscriptions {
		return errTooManySubscriptions
	}
	tagged := subscriber{client, p.Message.ID}
	return s.backend.Listen(ctx, p, interest, tagged, func() {
		_ = tagged.Notify(wire.Request(nil, wire.Acknowledged, rawjson.Object(rawjson.M("notifications", interest.Filter()))))
	})
}

// subscriber marks each notification with the request that subscribed to it.
type subscriber struct {
	converse.Client
	id []byte
}

func (s subscriber) Notify(message []byte) error {
	return s.Client.Notify(wire.WithSubscription(message, s.id))
}
