package policy

import (
	"github.com/caddy-reach/caddy-reach/policy/internal/condition"
)

// Verdict is the outcome of a decision. The zero Verdict refuses.
type Verdict uint8

// The verdicts.
const (
	Denied       Verdict = iota // a deny rule holds
	Never                       // the level is activate
	Unpinned                    // the tool's definition is not the pinned one
	Ambiguous                   // a rule looked at an argument that servers read in different ways
	AboveCeiling                // the config does not permit this caller the level
	AboveToken                  // the config does, but the caller's token carries less
	Allowed
	Conflict // another tool wants the name under which it would be listed
)

func (v Verdict) String() string {
	return [...]string{
		"denied", "never", "unpinned", "ambiguous", "above_ceiling", "above_token", "allowed", "name_conflict",
	}[v]
}

// Decision says whether a caller may call a tool, and can explain itself.
type Decision struct {
	*Class
	Verdict Verdict
	// Level is the call's, which argument rules may make differ from the tool's.
	Level Level
	// Ceiling is the lower of the token's level and that of Group.
	Ceiling Ceiling
	// Group is the tool's group with the lowest ceiling, or empty if it has none.
	Group string

	caller Kind
	when   *when  // the condition that gave the level, or denied the call
	doubt  error  // why that condition could not be evaluated
	detail string // of the verdicts Unpinned and Ambiguous

	mistakable string // why the caller might be one whom the deny rule names
}

// Decide is the decision on a call. arguments is a JSON object with no name
// repeated, or nil.
func (c *Class) Decide(caller *Caller, arguments []byte) Decision {
	d := Decision{Class: c, Level: c.Level}
	call := c.newCall(caller, arguments)
	if call != nil {
		d.applyCases(call)
	}
	d.decide(caller, call)
	if call != nil && call.Ambiguity != nil {
		d.Verdict = Ambiguous
		d.detail = call.Ambiguity.Error()
	}
	return d
}

// Listing is the decision on the most harmless call of the tool. A tool is
// listed exactly when that call is allowed.
func (c *Class) Listing(caller *Caller) Decision {
	d := Decision{Class: c, Level: c.Level}
	for _, k := range c.Cases {
		if k.Level < d.Level {
			d.Level = k.Level
			d.when = k.when
		}
	}
	d.decide(caller, nil)
	return d
}

// decide sets the verdict for d.Level. With no call, no condition denies.
func (d *Decision) decide(caller *Caller, call *condition.Call) {
	var configured Ceiling
	for i, g := range d.groups {
		ceiling := g.ceiling(caller)
		if i == 0 || ceiling.Below(configured) {
			configured = ceiling
			d.Group = g.name
		}
	}
	d.Ceiling = configured.Min(caller.Token)
	d.caller = caller.Kind
	if d.pins != nil {
		d.detail = d.pins.Check(d.Name, d.digest)
	}

	switch {
	case d.denied(caller, call):
		d.Verdict = Denied
	case d.Level == Activate:
		d.Verdict = Never
	case d.conflict != "":
		d.Verdict = Conflict
	case d.detail != "":
		d.Verdict = Unpinned
	case !configured.Permits(d.Level):
		d.Verdict = AboveCeiling
	case !d.Ceiling.Permits(d.Level):
		d.Verdict = AboveToken
	default:
		d.Verdict = Allowed
	}
}

// Allowed reports whether the call may go ahead.
func (d Decision) Allowed() bool { return d.Verdict == Allowed }
