package gate

import (
	"fmt"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// Listing is the pages of one tool list. It does not change once made.
type Listing struct {
	pages     []*toolsfilter.Page
	conflicts toolsfilter.Conflicts // between its pages
	epoch     uint64
	size      int
	public    bool
	made      time.Time
	expires   time.Time // for checking calls
	granted   time.Time // for answering lists: the upstream's own TTL, or zero
}

// with returns the listing with one more page. A nil Listing has none yet.
func (l *Listing) with(page *toolsfilter.Page, epoch uint64, now time.Time) (*Listing, error) {
	next := Listing{epoch: epoch, public: true, made: now, expires: now.Add(maxListAge)}
	if l != nil {
		next = *l
	}
	next.pages = append(next.pages[:len(next.pages):len(next.pages)], page)
	next.size += page.Size()
	switch {
	case next.size > wire.MaxList:
		return nil, fmt.Errorf("its tool list is over the limit of %d MiB", wire.MaxList>>20)
	case len(next.pages) == wire.MaxPages && page.NextCursor != nil:
		return nil, fmt.Errorf("its tool list is over the limit of %d pages", wire.MaxPages)
	}
	ttl := page.TTL
	if ttl == 0 {
		ttl = defaultListAge
	}
	if end := now.Add(ttl); end.Before(next.expires) {
		next.expires = end
	}
	if page.TTL > 0 {
		next.granted = next.expires
	}
	next.public = next.public && page.Public && page.TTL > 0
	return &next, nil
}

func (l *Listing) nextCursor() []byte { return l.pages[len(l.pages)-1].NextCursor }

// Find returns the tool of that name, or nil.
func (l *Listing) Find(name string) *toolsfilter.Tool {
	var found *toolsfilter.Tool
	for _, page := range l.pages {
		found = toolsfilter.Worse(found, page.Find(name))
	}
	return found
}

// FindListed returns the tool that clients know by a name, or nil.
func (l *Listing) FindListed(name string) *toolsfilter.Tool {
	var found *toolsfilter.Tool
	for _, page := range l.pages {
		found = toolsfilter.Worse(found, page.FindListed(name))
	}
	return found
}

// Tools returns every tool, whoever may call it.
func (l *Listing) Tools() []*toolsfilter.Tool {
	var tools []*toolsfilter.Tool
	for _, page := range l.pages {
		tools = append(tools, page.Tools...)
	}
	return tools
}

// called returns the tool that a call names. A script names a tool as its
// server does, and a client as it is listed.
func (l *Listing) called(rec *Record) *toolsfilter.Tool {
	if rec.fromScript {
		return l.Find(rec.Request.Message.Name)
	}
	return l.FindListed(rec.Request.Message.Name)
}
