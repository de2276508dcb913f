package toolsfilter

import (
	"bytes"
	"hash/maphash"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/policy"
)

// List is the tools of one page. Equal pages share one List, which must not be changed.
type List struct {
	Tools  []*Tool
	byName map[string]*Tool
	raw    []byte
	sum    uint64
}

// Tool is one tool of a list.
type Tool struct {
	policy.Tool
	// Class is what the policy says of it.
	Class *policy.Class
	// Raw is its definition as the server gave it.
	Raw []byte
	// Listed is Raw, with hints that agree with an operator's rule.
	Listed []byte
	// AppOnly says that the server keeps it, or another tool of its name, from models.
	// Lists still hold it: the client shows it to the server's app, and hides it from the model.
	AppOnly bool

	headerParams
}

// headerParams makes [wire.HeaderParamsOf] work on a Tool.
type headerParams = wire.HeaderParamsHolder

// Find returns the tool of that name, or nil.
func (l *List) Find(name string) *Tool { return l.byName[name] }

// Sum tells lists apart within one run of the program.
func (l *List) Sum() uint64 { return l.sum }

var (
	seed = maphash.MakeSeed()

	toolNames       = []string{"name", "annotations", "_meta"}
	annotationNames = []string{"readOnlyHint", "destructiveHint"}
	metaNames       = []string{"reach/level", "reach/group"}
)

func (f *Filter) readList(r *rawjson.Reader) (*List, error) {
	list, start := new(List), r.Offset()
	var offsets []int
	err := r.Array(func() error {
		t, at := new(Tool), r.Offset()
		if err := objectOrSkip(r, toolNames, func(name string) error { return t.read(r, name) }); err != nil {
			return err
		}
		if t.Name != "" { // what has no name cannot be called
			t.Raw = r.Since(at)
			list.Tools, offsets = append(list.Tools, t), append(offsets, at-start)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	list.raw = bytes.Clone(r.Since(start))
	list.sum = maphash.Bytes(seed, list.raw)
	list.byName = make(map[string]*Tool, len(list.Tools))
	markAppOnly(list.Tools)
	for i, t := range list.Tools {
		end := offsets[i] + len(t.Raw)
		t.Raw = list.raw[offsets[i]:end:end]
		if f.policy.Pinned() {
			t.Digest = Digest(t.Raw)
		}
		t.Class = f.policy.Classify(t.Tool)
		list.byName[t.Name] = Worse(list.byName[t.Name], t)
	}
	for _, t := range list.Tools {
		if !f.policy.Pinned() { // else each twin is listed only if it is the pinned one
			t.Class = list.byName[t.Name].Class
		}
		t.Listed = t.withHints()
		t.headerParams = wire.HoldHeaderParams(t.Raw)
	}
	return list, nil
}

// Worse returns whichever of two tools of one name has the higher level, as
// AppOnly if either is: nobody can say which of them a call would reach. Either may be nil.
func Worse(a, b *Tool) *Tool {
	if a == nil || b != nil && b.Class.Level > a.Class.Level {
		a, b = b, a
	}
	if b != nil && b.AppOnly && !a.AppOnly {
		marked := *a
		marked.AppOnly = true
		return &marked
	}
	return a
}

func objectOrSkip(r *rawjson.Reader, names []string, each func(string) error) error {
	if r.Kind() == '{' {
		return r.Object(names, each)
	}
	_, err := r.Value()
	return err
}

func (t *Tool) read(r *rawjson.Reader, name string) error {
	inner := func(name string) error { return t.read(r, name) }
	switch name {
	case "annotations":
		return objectOrSkip(r, annotationNames, inner)
	case "_meta":
		return objectOrSkip(r, metaNames, inner)
	}
	value, err := r.Value()
	switch text, _ := rawjson.String(value); name {
	case "name":
		t.Name = text
	case "reach/level":
		t.Level = policy.StatedLevel(text)
	case "reach/group":
		t.Group = text
	case "readOnlyHint":
		t.ReadOnly = hint(value)
	case "destructiveHint":
		t.Destructive = hint(value)
	}
	return err
}

func hint(value []byte) policy.Hint {
	switch string(value) {
	case "true":
		return policy.True
	case "false":
		return policy.False
	}
	return policy.Absent
}

// withHints makes the definition agree with an operator's rule. Clients choose
// from the hints whether to ask a person first.
func (t *Tool) withHints() []byte {
	level, listed := t.Class.Worst(), t.Raw
	if t.Class.Basis == policy.ByTool && level == t.Class.Level {
		return listed
	}
	readOnly, destructive := level == policy.Read, level >= policy.Delete
	// The specification's defaults: not read-only, and destructive.
	if readOnly != (t.ReadOnly == policy.True) || !readOnly && destructive != (t.Destructive != policy.False) {
		listed = rawjson.SetIn(listed, []string{"annotations"},
			rawjson.M("readOnlyHint", rawjson.Bool(readOnly)), rawjson.M("destructiveHint", rawjson.Bool(destructive)))
	}
	if t.Level != 0 && t.Level != level {
		listed = rawjson.SetIn(listed, []string{"_meta"}, rawjson.M("reach/level", rawjson.Quote(level.String())))
	}
	return listed
}
