package policy

// Hint is one of a tool's annotations, which may be absent.
type Hint uint8

// The values of a hint.
const (
	Absent Hint = iota
	False
	True
)

// Tool is what a tool says of itself.
type Tool struct {
	Name string
	// Level is its _meta["reach/level"], or zero; see [StatedLevel].
	Level Level
	// Group is its _meta["reach/group"].
	Group string
	// ReadOnly and Destructive are its readOnlyHint and destructiveHint.
	ReadOnly, Destructive Hint
	// Digest identifies its whole definition. Only a policy with [Pins] needs it.
	Digest string
}

// StatedLevel reads a tool's _meta["reach/level"]. An unknown word counts as
// Activate: the tool may mean something worse than any level known here.
func StatedLevel(word string) Level {
	if l, err := ParseLevel(word); err == nil && l.String() == word {
		return l
	}
	return Activate
}

// stated returns the lowest level that the tool's own hints allow, and its level
// if no rule says otherwise. Both are zero for a tool that says nothing.
func (t Tool) stated() (least, level Level) {
	switch {
	case t.Level != 0:
		return t.Level, t.Level
	case t.ReadOnly == True:
		return Read, Read
	case t.Destructive == True:
		return Delete, Delete
	case t.Destructive == False:
		return Write, Write
	case t.ReadOnly == False:
		return Write, Delete // the specification defaults destructiveHint to true
	}
	return 0, 0
}
