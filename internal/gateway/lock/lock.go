// Package lock pins what servers tell a model, in a file that people review:
// their tools, prompts and instructions.
package lock

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// Lock is the pins of each server. It goes by an endpoint's path and not its URL, so that
// one file serves a laptop, CI and production. A named server's key is <path>#<name>.
type Lock map[string]Server

// Server is the pins of one server.
type Server struct {
	Tools Named
	// Guidance is nil if only the tools are pinned, as in the files of the first release.
	Guidance *Guidance
}

// Guidance is a server's prompts and instructions.
type Guidance struct {
	Prompts Named
	// Instructions are sorted. There are several where a server gives different ones to different clients.
	Instructions []string
}

// Named holds the definitions of tools or prompts, by name. There are several
// where a server describes one differently to different clients.
type Named map[string]Definitions

// Definitions are canonical JSON, by their digests.
type Definitions map[string][]byte

// NewServer returns pins that let nothing through.
func NewServer() Server { return Server{Tools: Named{}, Guidance: &Guidance{Prompts: Named{}}} }

// Add pins a definition.
func (n Named) Add(definition []byte) error {
	name := rawjson.Text(definition, "name")
	switch {
	case !jsontext.Value(definition).IsValid():
		return errors.New(
			"its definition repeats a member or has broken Unicode, so clients would read it in different ways")
	case name == "":
		return errors.New("a definition has no name")
	case n[name] == nil:
		n[name] = Definitions{}
	}
	n[name][toolsfilter.Digest(definition)] = rawjson.Canonical(definition)
	return nil
}

// AddInstructions pins a text. White space around it does not count.
func (g *Guidance) AddInstructions(text string) {
	if !g.hasInstructions(text) {
		g.Instructions = append(g.Instructions, strings.TrimSpace(text))
		slices.Sort(g.Instructions)
	}
}

func (g *Guidance) hasInstructions(text string) bool {
	text = strings.TrimSpace(text)
	return text == "" || slices.Contains(g.Instructions, text)
}

// PinsOnlyTools reports whether the lock has a server's tools, and lets any of its prompts and instructions pass.
func (l Lock) PinsOnlyTools(key string) bool {
	server, known := l[key]
	return known && server.Guidance == nil
}

func (l Lock) pinsGuidance() bool {
	for _, server := range l {
		if server.Guidance != nil {
			return true
		}
	}
	return false
}

func (ds Definitions) sorted() [][]byte { return slices.SortedFunc(maps.Values(ds), bytes.Compare) }
