package lock

import (
	"errors"
	"io/fs"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

const relock = " The operator of this server can review it and pin it with `caddy mcp lock`."

// Pins are those of one server, and follow the file. They speak to callers, so they name no path.
type Pins struct {
	file *File
	key  string
}

// Pins returns the pins of the server that has this key in the file.
func (f *File) Pins(key string) Pins { return Pins{f, key} }

// Check returns "" if a tool's definition is pinned, and else says why not.
func (p Pins) Check(name, digest string) string {
	s := p.file.state.Load()
	return s.check(s.lock[p.key].Tools[name], digest)
}

// PinsGuidance reports whether prompts and instructions are checked.
func (p Pins) PinsGuidance() bool { return p.file.state.Load().guidance(p.key) != nil }

// CheckPrompt returns "" if a prompt's definition may pass, and else says why not.
func (p Pins) CheckPrompt(definition []byte) string {
	s := p.file.state.Load()
	guidance := s.guidance(p.key)
	if guidance == nil {
		return ""
	}
	return s.check(guidance.Prompts[rawjson.Text(definition, "name")], toolsfilter.Digest(definition))
}

// HasInstructions reports whether a server's instructions may pass.
func (p Pins) HasInstructions(text string) bool {
	guidance := p.file.state.Load().guidance(p.key)
	return guidance == nil || guidance.hasInstructions(text)
}

// noGuidance lets no prompt and no instructions through.
var noGuidance = new(Guidance)

// guidance returns a server's pinned prompts and instructions, or nil if any may pass.
func (s *state) guidance(key string) *Guidance {
	if server, known := s.lock[key]; known {
		return server.Guidance
	}
	if s.toolsOnly {
		return nil
	}
	return noGuidance
}

func (s *state) check(pinned Definitions, digest string) string {
	switch {
	case pinned[digest] != nil:
		return ""
	case pinned != nil:
		return "Its definition has changed since it was locked." + relock
	case s.err == nil:
		return "It is new since the server was locked." + relock
	case errors.Is(s.err, fs.ErrNotExist):
		return "The gate's lock file is missing. The operator of this server can make it with `caddy mcp lock`."
	}
	return "The gate's lock file cannot be read. The operator of this server can make it again with `caddy mcp lock`."
}
