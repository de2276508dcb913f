package merge

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
)

const (
	// archiveLifetime is how long the last list of a server that stays away is kept.
	archiveLifetime = 30 * 24 * time.Hour
	// archiveRenewal is how often a list that has not changed is written again.
	archiveRenewal = 24 * time.Hour
	// minArchiveGap keeps a server whose list differs each time from causing a write each time.
	minArchiveGap = 5 * time.Second
	maxWritten    = 100_000
)

// Many callers have the same list, so each has only a record that names it by its digest.
var (
	archivedNames = store.Table[string]{Kind: "merged-list", PerSource: 100_000, Total: 1_000_000}
	archivedLists = store.Table[[]string]{Kind: "merged-list-items", PerSource: 500, Total: 20_000}
)

// archive keeps each server's last lists in the store, since some clients hold a list for a day.
type archive struct {
	db     *store.DB
	logger *slog.Logger

	mu      sync.Mutex
	written map[string]written
}

type written struct {
	sum uint64
	at  time.Time
	// changes counts the writes since the last quiet spell.
	changes int
}

// due reports whether a record must be written, and notes that it will be.
func (a *archive) due(id string, sum uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	last, found := a.written[id]
	age := time.Since(last.at)
	if age > minArchiveGap {
		last.changes = 0
	}
	const burst = 3
	if found && (last.sum == sum && age < archiveRenewal || last.changes >= burst) {
		return false
	}
	if a.written == nil || len(a.written) >= maxWritten {
		a.written = map[string]written{}
	}
	a.written[id] = written{sum: sum, at: time.Now(), changes: last.changes + 1}
	return true
}

// archiveID is one for all callers only if the server is told nothing of them.
func (c *client) archiveID(s *server, k kind, identity string) string {
	caller := ""
	if identity != "" {
		caller = c.Caller.ID
	}
	return digest(c.cfg.Endpoint, s.Name, s.Fingerprint, k.method, strconv.FormatBool(c.session == nil), caller, identity)
}

func (c *client) save(ctx context.Context, s *server, snap *snapshot) {
	id := c.archiveID(s, snap.kind, snap.identity)
	// A refusal may be this caller's alone.
	if snap.unsupported || !c.archive.due(id, snap.sum) {
		return
	}
	var items []string
	for _, item := range snap.definitions() {
		items = append(items, string(item))
	}
	name := digest(items...)
	source := c.cfg.Endpoint + " " + s.Name
	expires := time.Now().Add(archiveLifetime)

	var err error
	if c.archive.due(name, 0) {
		list := store.Record[[]string]{ID: name, Source: source, Data: items, Expires: expires.Add(archiveRenewal)}
		err = archivedLists.Put(ctx, c.archive.db, list)
	}
	if err == nil {
		record := store.Record[string]{ID: id, Source: source, Data: name, Expires: expires}
		err = archivedNames.Put(ctx, c.archive.db, record)
	}
	if err != nil {
		c.archive.logger.Warn("a server's list will not outlast a restart", "server", s.Name, "error", err.Error())
	}
}

// restore returns a server's last answer from the store, or nil.
func (c *client) restore(ctx context.Context, s *server, k kind, identity string) *snapshot {
	reading, cancel := context.WithTimeout(ctx, brief/4)
	defer cancel()
	// Without the store, the server is simply not known yet.
	name, found, _ := archivedNames.Find(reading, c.archive.db, c.archiveID(s, k, identity))
	if !found {
		return nil
	}
	texts, found, _ := archivedLists.Find(ctx, c.archive.db, name)
	if !found {
		return nil
	}
	items := make([][]byte, len(texts))
	for i, text := range texts {
		items[i] = []byte(text)
	}

	snap := c.snapshotOf(ctx, s, k, items)
	if k == toolList {
		listing, err := s.Gate.ListingOf(items)
		if err != nil {
			return nil
		}
		snap = c.toolSnapshot(ctx, s, listing)
	}
	snap.made = time.Time{}
	return snap
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:18])
}
