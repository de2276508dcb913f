package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Who is a set of callers. The zero Who holds nobody.
type Who struct{ members map[member]struct{} }

type memberKind uint8

const (
	anyone memberKind = iota
	owner
	address
	domain
	team
	subject
	key
)

type member struct {
	kind         memberKind
	issuer, name string
}

// ParseWho reads a list of callers, each one of ana@example.com, @example.com,
// team:<name>, sub:<id>, key:<name>, owner or anyone. An entry may itself be a
// list, separated by commas or spaces. issuers names the configured providers:
// with several, teams and subjects must name theirs, as in team:okta:admins.
func ParseWho(entries, issuers []string) (Who, error) {
	who := Who{members: map[member]struct{}{}}
	for _, entry := range entries {
		for _, word := range splitEntry(entry) {
			m, err := parseMember(word, issuers)
			if err != nil {
				return Who{}, err
			}
			who.members[m] = struct{}{}
		}
	}
	return who, nil
}

// splitEntry splits on commas and spaces, except that a team's name may hold
// spaces: the words after it belong to it until one reads as a caller.
func splitEntry(entry string) []string {
	var words []string
	for part := range strings.SplitSeq(entry, ",") {
		inTeam := false
		for _, word := range strings.FieldsFunc(part, unicode.IsSpace) {
			lower := lowerASCII(word)
			if inTeam && !strings.ContainsAny(word, "@:") && lower != "owner" && lower != "anyone" {
				words[len(words)-1] += " " + word
				continue
			}
			words = append(words, word)
			inTeam = strings.HasPrefix(lower, "team:")
		}
	}
	return words
}

func parseMember(word string, issuers []string) (member, error) {
	prefix, name, _ := strings.Cut(word, ":")
	lower := lowerASCII(word)
	switch prefix = lowerASCII(prefix); {
	case lower == "anyone":
		return member{kind: anyone}, nil
	case lower == "owner":
		return member{kind: owner}, nil
	case strings.Contains(word, "*"):
		return member{}, fmt.Errorf("%q: callers take no wildcard; write @example.com for a domain, or anyone", word)
	case prefix == "key" && name != "":
		return member{kind: key, name: name}, nil
	case prefix == "team" && name != "":
		return issuedMember(team, prefix, name, issuers)
	case prefix == "sub" && name != "":
		return issuedMember(subject, prefix, name, issuers)
	}
	local, host, _ := strings.Cut(lower, "@")
	switch {
	case host == "" || strings.ContainsAny(host, "@:;<>") || strings.ContainsAny(local, ":<"):
		return member{}, fmt.Errorf("%q names no caller: use ana@example.com, @example.com, team:<name>, sub:<id>, key:<name>, owner or anyone", word)
	case local == "":
		return member{kind: domain, name: host}, nil
	}
	return member{kind: address, name: lower}, nil
}

func issuedMember(kind memberKind, prefix, name string, issuers []string) (member, error) {
	if issuer, rest, _ := strings.Cut(name, ":"); rest != "" && slices.Contains(issuers, issuer) {
		return member{kind, issuer, rest}, nil
	}
	switch len(issuers) {
	case 0:
		return member{kind, "", name}, nil
	case 1:
		return member{kind, issuers[0], name}, nil
	}
	return member{}, fmt.Errorf("%s:%s must name its provider (%s), as in %[1]s:%[4]s:%[2]s",
		prefix, name, strings.Join(issuers, ", "), issuers[0])
}

func (w *Who) add(other Who) {
	if w.members == nil {
		w.members = map[member]struct{}{}
	}
	maps.Copy(w.members, other.members)
}

// Empty reports whether the set holds nobody.
func (w Who) Empty() bool { return len(w.members) == 0 }

// Has reports whether the caller is in the set. Its cost does not depend on
// the size of the set.
func (w Who) Has(c *Caller) bool {
	switch {
	case w.Empty():
		return false
	case w.has(anyone, "", ""):
		return true
	case c.Kind == Owner:
		return w.has(owner, "", "")
	case c.Kind == Key:
		return w.has(key, "", c.Subject)
	}
	return w.has(address, "", lowerASCII(c.Email)) ||
		w.has(domain, "", lowerASCII(c.Domain)) ||
		w.has(subject, c.Issuer, c.Subject) ||
		slices.ContainsFunc(c.Teams, func(name string) bool { return w.has(team, c.Issuer, name) })
}

// mayHave is Has for a deny rule. It also counts an address at a domain to
// which the caller is not proven to belong: a missing claim must not lift a rule.
func (w Who) mayHave(c *Caller) bool {
	return w.Has(c) || w.has(domain, "", lowerASCII(c.Email[strings.LastIndexByte(c.Email, '@')+1:]))
}

func (w Who) has(kind memberKind, issuer, name string) bool {
	_, ok := w.members[member{kind, issuer, name}]
	return ok
}

var errDenyTeam = errors.New("deny takes no team:, since a missing claim would lift it; name addresses, or grant with `ceiling … for team:…`")

func (w Who) checkDeniable() error {
	for m := range w.members {
		if m.kind == team {
			return errDenyTeam
		}
	}
	return nil
}

// lowerASCII leaves other letters alone: Unicode folding would make the
// Kelvin sign equal to k, and so two addresses equal.
func lowerASCII(s string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, s)
}
