package policy

import "fmt"

// Verdict is the outcome of a decision. The zero Verdict refuses.
type Verdict uint8

// The verdicts.
const (
	Denied       Verdict = iota // a deny rule holds
	Never                       // the level is activate
	AboveCeiling                // the config does not permit this caller the level
	AboveToken                  // the config does, but the caller's token carries less
	Allowed
)

func (v Verdict) String() string {
	return [...]string{"denied", "never", "above_ceiling", "above_token", "allowed"}[v]
}

// Decision says whether a caller may call a tool, and can explain itself.
type Decision struct {
	*Class
	Verdict Verdict
	// Ceiling is the lower of the token's level and that of Group.
	Ceiling Ceiling
	// Group is the tool's group with the lowest ceiling, or empty if it has none.
	Group string

	configured Ceiling
	caller     Kind
}

// Decide is the one decision: a tool is listed exactly when it can be called.
func (c *Class) Decide(caller *Caller) Decision {
	d := Decision{Class: c, caller: caller.Kind}
	for i, g := range c.groups {
		if ceiling := g.ceiling(caller); i == 0 || ceiling.Below(d.configured) {
			d.configured, d.Group = ceiling, g.name
		}
	}
	d.Ceiling = d.configured.Min(caller.Token)
	for _, r := range c.denies {
		if r.everyone || r.who.mayHave(caller) {
			return d
		}
	}
	switch {
	case c.Level == Activate:
		d.Verdict = Never
	case !d.configured.Permits(c.Level):
		d.Verdict = AboveCeiling
	case !d.Ceiling.Permits(c.Level):
		d.Verdict = AboveToken
	default:
		d.Verdict = Allowed
	}
	return d
}

// Allowed reports whether the call may go ahead.
func (d Decision) Allowed() bool { return d.Verdict == Allowed }

// Explain says what was decided and why, and for a refusal who can change it.
// It is written for the caller, be it a person or a model.
func (d Decision) Explain() string {
	noun, scope := "tool", "outside any group"
	switch {
	case d.method:
		noun, scope = "method", "at the top level"
	case d.Group != "":
		scope = "in the group " + d.Group
	}
	if d.method && d.Level == Activate && d.Basis == ByTool {
		return fmt.Sprintf("The method %s is refused: the server cannot tell callers apart, so it would show those of others.", d.Name)
	}
	facts := fmt.Sprintf("The %s %s has the level %s (%s), and your ceiling %s is %s.", noun, d.Name, d.Level, d.Why(), scope, d.Ceiling)
	switch {
	case d.Verdict == Denied:
		return facts + " A deny rule refuses it to you at any ceiling. Only the operator of this server can lift that rule."
	case d.Verdict == Never:
		return facts + " No ceiling permits activate: a person must do this, outside the agent."
	case d.Verdict == AboveCeiling:
		return facts + " Only the operator of this server can raise that ceiling, in the gate's config."
	case d.Verdict == AboveToken && d.caller == Key:
		return facts + fmt.Sprintf(" That is the limit of your API key. The operator of this server can issue a key with the ceiling %s.", d.Level)
	case d.Verdict == AboveToken && d.caller == Trusted:
		return facts + fmt.Sprintf(" That is the limit of your token. Its issuer can give you one with the scope mcp:%s.", d.Level)
	case d.Verdict == AboveToken:
		return facts + fmt.Sprintf(" That is what was granted at sign-in. The person who signed in can reconnect and grant %s.", d.Level)
	}
	return facts
}
