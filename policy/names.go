package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	// MaxListedName is the longest name that all clients take.
	MaxListedName = 64
	// nameHashLength is how many hex digits keep a shortened name unique.
	nameHashLength = 8
)

// PrefixedName returns the name under which a server's tool or prompt is listed
// beside those of other servers. It depends on nothing but its arguments. With
// no prefix, it is the name itself.
func PrefixedName(prefix, name string) string {
	if prefix == "" {
		return name
	}
	lossy := false
	safe := strings.Map(func(r rune) rune {
		if isNameCharacter(r) {
			return r
		}
		lossy = lossy || r > '~' // names in another script would all look alike
		return '_'
	}, name)
	listed := prefix + "_" + safe
	if len(listed) <= MaxListedName && !lossy {
		return listed
	}
	sum := sha256.Sum256([]byte(name))
	suffix := "_" + hex.EncodeToString(sum[:])[:nameHashLength]
	return listed[:min(len(listed), MaxListedName-len(suffix))] + suffix
}

func isNameCharacter(r rune) bool {
	return r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// ListedName returns the name by which clients know a tool.
func (p *Policy) ListedName(tool string) string {
	if renamed, ok := p.rename[tool]; ok {
		return renamed
	}
	return PrefixedName(p.prefix, tool)
}

// Prefix returns what the names of the server's tools and prompts start with, or "".
func (p *Policy) Prefix() string { return p.prefix }

// MayList reports whether a tool or prompt of the server could be listed under a name.
func (p *Policy) MayList(name string) bool {
	rest, hasPrefix := strings.CutPrefix(name, p.prefix)
	return p.prefix == "" || hasPrefix && strings.HasPrefix(rest, "_") || p.renamedFrom[name] != ""
}

// MayShareNames reports whether two servers could list a tool or prompt under one name.
func (p *Policy) MayShareNames(other *Policy) bool {
	return p.mayListNamesOf(other) || other.mayListNamesOf(p)
}

func (p *Policy) mayListNamesOf(other *Policy) bool {
	for name := range other.renamedFrom {
		if p.MayList(name) {
			return true
		}
	}
	return other.prefix == "" || p.MayList(other.prefix+"_")
}
