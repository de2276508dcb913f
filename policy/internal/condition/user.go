package condition

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// User is what a condition knows of the caller.
type User struct {
	ID, Email, Domain, Issuer, Subject, Client string
	Teams                                      []string
	// Addresses are all that the caller has or has had, in lower case.
	Addresses []string
	// These say that the caller may have a value that is not known.
	UnknownEmail, UnknownSubject, UnknownTeams bool
}

// resolve returns the value of a variable such as user.email.
func (u *User) resolve(name string) (ref.Val, bool) {
	switch name {
	case "user.teams":
		return known(name, !u.UnknownTeams, types.NewStringList(types.DefaultTypeAdapter, u.Teams)), true
	case "user.id":
		return types.String(u.ID), true
	case "user.email":
		return known(name, !u.UnknownEmail, types.String(u.Email)), true
	case "user.domain":
		return known(name, !u.UnknownEmail, types.String(u.Domain)), true
	case "user.issuer":
		return types.String(u.Issuer), true
	case "user.subject":
		return known(name, !u.UnknownSubject, types.String(u.Subject)), true
	case "user.client":
		return types.String(u.Client), true
	}
	return nil, false
}

// known makes what is not known of the caller count as a missing argument does.
func known(name string, isKnown bool, value ref.Val) ref.Val {
	if !isKnown {
		return types.NewErr(missingPrefix+": the gate does not know your %s", name)
	}
	return value
}

// respelled returns the caller as a condition's author may have meant by a
// string: with a name in another letter case, or under another of their addresses.
func (u *User) respelled(text string) (others []User) {
	differs := func(name string) bool { return name != text && strings.EqualFold(name, text) }
	if differs(u.ID) {
		other := *u
		other.ID = text
		others = append(others, other)
	}
	if differs(u.Subject) {
		other := *u
		other.Subject = text
		others = append(others, other)
	}
	if slices.ContainsFunc(u.Teams, differs) {
		other := *u
		other.Teams = append(slices.Clone(u.Teams), text)
		others = append(others, other)
	}
	if !strings.ContainsAny(text, "@.") {
		return others
	}
	for _, address := range u.Addresses {
		start := len(address) - len(text)
		if start < 0 || !strings.EqualFold(address[start:], text) {
			continue
		}
		other := *u
		other.Email = address[:start] + text
		other.Domain = other.Email[strings.LastIndexByte(other.Email, '@')+1:]
		others = append(others, other)
	}
	return others
}

var errMistakable = errors.New("it holds for another spelling of your name, or another address of yours")

// MayHold is Holds for a rule that restricts. It also fails if the condition
// holds for somebody who might be the caller.
func (c *Condition) MayHold(call *Call) (bool, error) {
	holds, err := c.Holds(call)
	if holds || err != nil || !c.ReadsUser {
		return holds, err
	}
	user := call.User
	defer func() { call.User = user }()
	for _, literal := range c.texts {
		text, _ := literal.(types.String)
		for _, other := range user.respelled(string(text)) {
			call.User = other
			holds, err := c.Holds(call)
			if holds || err != nil {
				return false, errMistakable
			}
		}
	}
	return false, nil
}
