package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/caddy-reach/caddy-reach/policy/internal/condition"
)

// when is the condition of an argument rule.
type when struct {
	*condition.Condition
	text string
}

func compileWhen(text string, names patterns) (*when, error) {
	if text == "" {
		return nil, nil
	}
	if slices.ContainsFunc(names, func(p pattern) bool { return p.method }) {
		return nil, errors.New("when is for tools: a method has no arguments")
	}
	compiled, err := condition.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("when `%s`: %w", text, err)
	}
	return &when{compiled, text}, nil
}

// Case is the level of those calls of a tool for which a condition holds.
type Case struct {
	Level Level
	when  *when
	// onlyRaises marks the case of a rule that names an alias of the tool.
	onlyRaises bool
}

// When returns the condition as it was written.
func (k Case) When() string { return k.when.text }

// addCases applies the argument rules to a tool. A pattern cannot put a call below least.
func (p *Policy) addCases(c *Class, least Level) {
	if c.Level == Activate {
		return
	}
	if c.Basis == ByName || c.Basis == ByPattern {
		least = c.Level
	}
	for _, r := range p.levels {
		if r.when == nil {
			continue
		}
		m, ok := r.names.match(c.Name, false)
		if !ok {
			continue
		}
		level := r.level
		if !m.exact() {
			level = max(level, least) // only an exact name lowers
		}
		c.Cases = append(c.Cases, Case{Level: level, when: r.when})
	}
}

// Worst returns the highest level that a call of the tool can have.
func (c *Class) Worst() Level {
	worst := c.Level
	for _, k := range c.Cases {
		worst = max(worst, k.Level)
	}
	return worst
}

// DeniedWhen returns the conditions, as written, under which the caller's calls are denied.
func (c *Class) DeniedWhen(caller *Caller) (conditions []string) {
	for _, r := range c.denies {
		applies, _ := r.appliesTo(caller)
		if applies && r.when != nil {
			conditions = append(conditions, r.when.text)
		}
	}
	return conditions
}

// newCall prepares the variables of the class's conditions, or returns nil if it has none.
func (c *Class) newCall(caller *Caller, arguments []byte) *condition.Call {
	if !c.Conditional() {
		return nil
	}
	var readsUser bool
	for _, k := range c.Cases {
		readsUser = readsUser || k.when.ReadsUser
	}
	for _, r := range c.denies {
		if r.when != nil && r.when.ReadsUser {
			readsUser = true
		}
	}
	call := &condition.Call{Arguments: arguments}
	if readsUser {
		call.User = userOf(caller)
	}
	return call
}

func userOf(c *Caller) condition.User {
	user := condition.User{
		ID: c.ID, Issuer: c.Issuer, Subject: c.Subject, Client: c.Client, Teams: c.Teams,
		Email: lowerASCII(c.Email), Domain: lowerASCII(c.Domain),

		UnknownEmail:   c.lacksAddress() || c.UnknownEmails,
		UnknownSubject: c.lacksSubject(),
		// Providers leave the claim out both for no teams and for too many.
		UnknownTeams: c.vouchedFor() && len(c.Teams) == 0,
	}
	for _, email := range append([]string{c.Email}, c.OtherEmails...) {
		user.Addresses = append(user.Addresses, lowerASCII(email), foldAddress(withoutTag(email)))
	}
	user.Addresses = slices.Compact(user.Addresses)
	return user
}

// applyCases gives the call the highest level among the cases that hold. One
// that cannot be evaluated holds, unless it would lower the tool's level.
func (d *Decision) applyCases(call *condition.Call) {
	var doubted Case // the highest lowering case that could not be evaluated
	var doubt error
	for _, k := range d.Cases {
		if k.Level <= d.Level && (d.when != nil || k.onlyRaises) {
			continue
		}
		lowers := k.Level < d.Class.Level && !k.onlyRaises
		evaluate := k.when.MayHold
		if lowers {
			evaluate = k.when.Holds
		}

		holds, err := evaluate(call)
		failed := err != nil
		switch {
		case holds, failed && !lowers:
			d.takeCase(k, err)
		case failed && !condition.Missing(err) && k.Level > doubted.Level:
			doubted = k
			doubt = err
		}
	}

	// Suppose that one rule lowers a call to write and another to read, and the first
	// fails on an argument of the wrong type. The call is then write, and not read.
	if doubted.Level > d.Level {
		d.takeCase(doubted, doubt)
	}
}

// takeCase gives the call a case's level. doubt is why its condition could not be evaluated, or nil.
func (d *Decision) takeCase(k Case, doubt error) {
	d.Level = k.Level
	d.when = k.when
	d.doubt = doubt
}
