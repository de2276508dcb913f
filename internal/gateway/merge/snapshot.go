package merge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

const (
	resourcesList = "resources/list"
	templatesList = "resources/templates/list"

	// maxPages bounds a list of prompts or resources, as the gate bounds one of tools.
	maxPages = 1000
)

// kind is something that a server can be asked for, and that the merger remembers.
type kind struct {
	method string
	// member holds the items in a result.
	member string
	// changed is the notification that says that it has changed, if there is one.
	changed string
	// archived is true if it is kept in the store. Resources are data, and are not.
	archived bool
}

var (
	toolList     = kind{wire.ToolsList, "tools", wire.ToolsChanged, true}
	promptList   = kind{wire.PromptsList, "prompts", "notifications/prompts/list_changed", true}
	resourceList = kind{resourcesList, "resources", "notifications/resources/list_changed", false}
	templateList = kind{templatesList, "resourceTemplates", "notifications/resources/list_changed", false}
	// description is the result of the handshake, as one item.
	description = kind{method: wire.Discover, archived: true}

	lists = []kind{toolList, promptList, resourceList, templateList}
)

// snapshot is one server's answer of one kind. It does not change once made.
type snapshot struct {
	kind kind
	// tools holds a list of tools, and items any other.
	tools *gate.Listing
	items [][]byte
	// ownNames gives the server's own name of each prompt, by its listed name.
	ownNames map[string]string
	uris     func() []string
	// unsupported is true if the server does not have the method.
	unsupported bool

	// identity is what the server was told of the caller; see [upstream.Credential].
	identity string
	// sum tells snapshots apart within one run of the program.
	sum  uint64
	made time.Time
	// ttl is the server's own, or zero.
	ttl time.Duration
}

var sumSeed = maphash.MakeSeed()

func (c *client) snapshotOf(ctx context.Context, s *server, k kind, items [][]byte) *snapshot {
	snap := &snapshot{kind: k, items: items, made: time.Now()}
	snap.identity, _ = s.Gate.Identity(ctx, c.Request) // the request that fetched the items has passed this
	snap.uris = sync.OnceValue(func() []string { return urisIn(snap) })
	for _, item := range items {
		snap.sum = snap.sum*31 + maphash.Bytes(sumSeed, item)
	}
	if k == promptList {
		snap.ownNames = ownNames(s, items)
	}
	return snap
}

func (c *client) toolSnapshot(ctx context.Context, s *server, listing *gate.Listing) *snapshot {
	snap := c.snapshotOf(ctx, s, toolList, nil)
	snap.tools = listing
	snap.sum = listing.Sum()
	snap.ttl = listing.Granted()
	return snap
}

// ownNames leaves out the prompts that want the same listed name.
func ownNames(s *server, prompts [][]byte) map[string]string {
	names := map[string]string{}
	var shared []string
	for _, prompt := range prompts {
		name := rawjson.Text(prompt, "name")
		listed := policy.PrefixedName(s.Gate.Policy.Prefix(), name)
		if other, taken := names[listed]; taken && other != name {
			shared = append(shared, listed)
		}
		names[listed] = name
	}
	for _, listed := range shared {
		delete(names, listed)
	}
	return names
}

// has reports whether a list of tools or prompts has a listed name. A nil snapshot has none.
func (s *snapshot) has(listed string) bool {
	switch {
	case s == nil:
		return false
	case s.tools != nil:
		return s.tools.FindListed(listed) != nil
	}
	_, found := s.ownNames[listed]
	return found
}

// definitions returns the items as the server gave them.
func (s *snapshot) definitions() [][]byte {
	if s.tools == nil {
		return s.items
	}
	var raw [][]byte
	for _, tool := range s.tools.Tools() {
		raw = append(raw, tool.Raw)
	}
	return raw
}

// fetch asks a server. A refusal gives an empty list, and only an outage an error.
func (c *client) fetch(ctx context.Context, s *server, k kind) (*snapshot, error) {
	var snap *snapshot
	var err error
	switch k {
	case toolList:
		snap, err = c.fetchTools(ctx, s)
	case description:
		return c.fetchDescription(ctx, s)
	default:
		snap, err = c.fetchPages(ctx, s, k)
	}
	refusal, _ := errors.AsType[*wire.Error](err)
	if refusal == nil || isOutage(err) {
		return snap, err
	}
	// Clients go by a list of tools for long, so only a plain "I have none" replaces it.
	if k == toolList && refusal.Code != wire.CodeMethodNotFound {
		return nil, err
	}
	snap = c.snapshotOf(ctx, s, k, nil)
	snap.unsupported = true
	return snap, nil
}

func (c *client) fetchTools(ctx context.Context, s *server) (*snapshot, error) {
	req := *c.Request
	req.SingleAttempt = true
	var listing *gate.Listing
	err := inSession{c, s}.do(ctx, &req, func(req *upstream.Request) (err error) {
		listing, err = s.Gate.Refresh(ctx, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.toolSnapshot(ctx, s, listing), nil
}

func (c *client) fetchDescription(ctx context.Context, s *server) (*snapshot, error) {
	if c.session == nil {
		result, err := c.ask(ctx, s, wire.Discover)
		if err != nil {
			return nil, err
		}
		return c.snapshotOf(ctx, s, description, [][]byte{result}), nil
	}
	o, err := c.open(ctx, s)
	if err != nil {
		return nil, err
	}
	return c.snapshotOf(ctx, s, description, [][]byte{o.Description}), nil
}

func (c *client) fetchPages(ctx context.Context, s *server, k kind) (*snapshot, error) {
	var items [][]byte
	var cursor []byte
	var ttl time.Duration
	size := 0
	for range maxPages {
		result, err := c.ask(ctx, s, k.method, rawjson.M("cursor", cursor))
		if err != nil {
			return nil, err
		}
		size += len(result)
		if size > wire.MaxList {
			break
		}
		items = append(items, rawjson.Elements(rawjson.Get(result, k.member))...)
		if cursor == nil {
			ttl = toolsfilter.TTLOf(result)
		}
		next := rawjson.Get(result, "nextCursor")
		if text, _ := rawjson.String(next); text == "" || bytes.Equal(next, cursor) {
			snap := c.snapshotOf(ctx, s, k, items)
			snap.ttl = ttl
			return snap, nil
		}
		cursor = next
	}
	return nil, fmt.Errorf("%s is over the limit of %d pages or %d MiB", k.method, maxPages, wire.MaxList>>20)
}
