package policy

import (
	"fmt"
	"strings"
)

// Level is the worst that a tool can do. The zero Level says nothing, and no
// ceiling permits it.
type Level uint8

// The levels. Read < Stage < Write < Delete; Activate is beyond every ceiling.
const (
	Read     Level = iota + 1 // returns data, changes nothing
	Stage                     // makes or edits something inert, such as a draft
	Write                     // changes a live object
	Delete                    // removes something, with no undo
	Activate                  // makes a staged thing take effect
)

var levelNames = [...]string{"none", "read", "stage", "write", "delete", "activate"}

// ParseLevel reads a level's name, in any letter case.
func ParseLevel(name string) (Level, error) {
	for l := Read; l <= Activate; l++ {
		if strings.EqualFold(name, levelNames[l]) {
			return l, nil
		}
	}
	return 0, fmt.Errorf("%q is not a level: use read, stage, write, delete or activate", name)
}

func (l Level) String() string { return levelNames[min(l, Activate)] }

// MarshalText writes the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads the level's name.
func (l *Level) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLevel(string(text))
	return err
}

// Ceiling is the highest level that a caller may reach. Its field is private
// so that no conversion can make a ceiling of Activate. The zero Ceiling is
// CeilingNone.
type Ceiling struct{ top Level }

// The ceilings, lowest first.
var (
	CeilingNone   = Ceiling{}
	CeilingRead   = Ceiling{Read}
	CeilingStage  = Ceiling{Stage}
	CeilingWrite  = Ceiling{Write}
	CeilingDelete = Ceiling{Delete}
)

// ParseCeiling reads a ceiling's name, in any letter case.
func ParseCeiling(name string) (Ceiling, error) {
	if strings.EqualFold(name, "none") {
		return CeilingNone, nil
	}
	level, _ := ParseLevel(name)
	ceiling, ok := level.Ceiling()
	switch {
	case level == Activate:
		return CeilingNone, fmt.Errorf("no ceiling permits activate, which is for a person to do: "+
			"the highest ceiling is %s", Delete)
	case !ok:
		return CeilingNone, fmt.Errorf("%q is not a ceiling: use none, read, stage, write or delete", name)
	}
	return ceiling, nil
}

// Ceiling returns the lowest ceiling that permits l, if there is one.
func (l Level) Ceiling() (Ceiling, bool) {
	if !CeilingDelete.Permits(l) {
		return CeilingNone, false
	}
	return Ceiling{l}, true
}

// Permits reports whether l is within the ceiling.
func (c Ceiling) Permits(l Level) bool { return Read <= l && l <= c.top }

// Below reports whether c permits less than other.
func (c Ceiling) Below(other Ceiling) bool { return c.top < other.top }

// Min returns the lower of two ceilings.
func (c Ceiling) Min(other Ceiling) Ceiling { return Ceiling{min(c.top, other.top)} }

// Max returns the higher of two ceilings.
func (c Ceiling) Max(other Ceiling) Ceiling { return Ceiling{max(c.top, other.top)} }

// Levels returns the levels that c permits, lowest first.
func (c Ceiling) Levels() []Level { return []Level{Read, Stage, Write, Delete}[:c.top] }

func (c Ceiling) String() string { return c.top.String() }

// MarshalText writes the ceiling's name.
func (c Ceiling) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads the ceiling's name.
func (c *Ceiling) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCeiling(string(text))
	return err
}
