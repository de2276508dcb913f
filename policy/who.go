package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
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
// list, separated by commas, spaces or lines, and may start with a byte order mark.
// A name that could match nobody, such as one in quotes, is an error. issuers names
// the configured providers: with several, teams and subjects must name theirs, as
// in team:okta:admins.
func ParseWho(entries, issuers []string) (Who, error) {
	who := Who{members: map[member]struct{}{}}
	for _, entry := range entries {
		text, err := decodeList(entry)
		if err != nil {
			return Who{}, err
		}
		for _, word := range splitEntry(text) {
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
// spaces: the words after it belong to it until one reads as a caller, or the line ends.
func splitEntry(entry string) []string {
	var words []string
	for part := range strings.FieldsFuncSeq(entry, endsName) {
		part = strings.TrimPrefix(part, "\ufeff") // files that were joined each keep their mark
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

func endsName(r rune) bool { return r == ',' || r == '\n' || r == '\r' || r == '\t' }

func parseMember(word string, issuers []string) (member, error) {
	prefix, name, _ := strings.Cut(word, ":")
	prefix = lowerASCII(prefix)
	lower := lowerASCII(word)
	if err := cmp.Or(checkSpelling(word), checkSpelling(name)); err != nil {
		return member{}, fmt.Errorf("%q %w", word, err)
	}
	switch {
	case lower == "anyone":
		return member{kind: anyone}, nil
	case lower == "owner":
		return member{kind: owner}, nil
	case strings.Contains(word, "*"):
		return member{}, fmt.Errorf("%q: callers take no wildcard; write @example.com for a domain, or anyone", word)
	case strings.Contains(word, ";"):
		return member{}, fmt.Errorf("%q: separate callers with commas, spaces or lines, not semicolons", word)
	case strings.Contains(word, " # "):
		return member{}, fmt.Errorf("%q: a list of callers takes no comments", word)
	case prefix == "key" && safetext.Name.MatchString(name):
		return member{kind: key, name: name}, nil
	case prefix == "team" && name != "":
		return issuedMember(team, prefix, name, issuers)
	case prefix == "sub" && isSubject(name):
		return issuedMember(subject, prefix, name, issuers)
	case strings.HasPrefix(lower, "@") && domainName.MatchString(lower[1:]):
		return member{kind: domain, name: lower[1:]}, nil
	case isAddress(lower):
		return member{kind: address, name: lower}, nil
	}
	return member{}, fmt.Errorf("%q names no caller: "+
		"use ana@example.com, @example.com, team:<name>, sub:<id>, key:<name>, owner or anyone", word)
}

func issuedMember(kind memberKind, prefix, name string, issuers []string) (member, error) {
	if issuer, rest, _ := strings.Cut(name, ":"); rest != "" && slices.Contains(issuers, issuer) {
		if err := checkSpelling(rest); err != nil {
			return member{}, fmt.Errorf("%q %w", prefix+":"+name, err)
		}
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

// NamesOwnerOrKey reports whether the set names the owner or an API key.
func (w Who) NamesOwnerOrKey() bool {
	for m := range w.members {
		if m.kind == owner || m.kind == key {
			return true
		}
	}
	return false
}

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

func (w Who) has(kind memberKind, issuer, name string) bool {
	_, ok := w.members[member{kind, issuer, name}]
	return ok
}
