package oauthsrv

import (
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
	"github.com/caddy-reach/caddy-reach/policy"
)

// maxCachedBytes bounds the text of the tokens that are remembered: about 100,000 of our own.
const maxCachedBytes = 64 << 20

// verified is a token that passed every check.
type verified struct {
	caller *policy.Caller
	// endpoint is nil for a token that is good at all of them.
	endpoint *endpoint
	expires  time.Time
	// rows are the ids of the token's rows in the store. When one changes, the token is checked again.
	rows [2]string
}

// tokenCache remembers verified tokens. It holds no others, so unauthenticated requests cannot fill it.
type tokenCache struct {
	mu     sync.RWMutex
	tokens map[string]*verified // nil once closed
	bytes  int
	pruned time.Time
	// epoch counts calls of forget.
	epoch int
}

func newTokenCache() *tokenCache {
	return &tokenCache{tokens: map[string]*verified{}, pruned: time.Now()}
}

func (c *tokenCache) get(token string) (v *verified, epoch int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tokens[token], c.epoch
}

// put remembers v, unless something was revoked since get returned epoch: the
// store may have been read just before that.
func (c *tokenCache) put(token string, v *verified, epoch int) *verified {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.tokens == nil || c.epoch != epoch {
		return v
	}
	if earlier := c.tokens[token]; earlier != nil {
		if now.Before(earlier.expires) {
			return earlier
		}
		c.bytes -= len(token)
	}
	c.tokens[strings.Clone(token)] = v
	c.bytes += len(token)

	if c.bytes > maxCachedBytes || now.Sub(c.pruned) > time.Minute {
		c.prune(now)
	}
	return v
}

// prune drops the tokens that have expired. If the cache is full, it also frees a tenth of its room.
func (c *tokenCache) prune(now time.Time) {
	full := c.bytes > maxCachedBytes
	c.pruned = now
	c.drop(func(v *verified) bool {
		needsRoom := full && c.bytes > maxCachedBytes*9/10
		return needsRoom || now.After(v.expires)
	})
}

func (c *tokenCache) drop(unwanted func(*verified) bool) {
	maps.DeleteFunc(c.tokens, func(token string, v *verified) bool {
		gone := unwanted(v)
		if gone {
			c.bytes -= len(token)
		}
		return gone
	})
}

func (c *tokenCache) forget(changes store.Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
	c.drop(func(v *verified) bool { return changes.All || changes.IDs[v.rows[0]] || changes.IDs[v.rows[1]] })
}

func (c *tokenCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tokens = nil
}
