package rawjson

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is a name and its value as JSON.
type Member struct {
	Name  string
	Value []byte
}

// M makes a Member.
func M(name string, value []byte) Member { return Member{name, value} }

// Object builds an object. Members with no value are left out.
func Object(members ...Member) []byte { return Set(nil, members...) }

// Set returns a copy of an object with members replaced or added at its end.
// A member with no value is removed. Anything but an object counts as an empty one.
func Set(object []byte, members ...Member) []byte {
	size := len(object) + 2
	for _, m := range members {
		size += len(m.Name) + len(m.Value) + 4
	}
	out := append(make([]byte, 0, size), '{')
	add := func(name, value []byte) {
		if len(value) == 0 {
			return
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(out, name...), value...)
	}

	done := make([]bool, len(members))
	err := Read(object, func(r *Reader) error {
		end := r.Offset() + 1
		return r.Members(func(name []byte) error {
			start := r.Offset()
			value, err := r.Value()
			if err != nil {
				return err
			}
			lead := bytes.TrimLeft(object[end:start], " \t\r\n,") // the name and its colon, as they were spelled
			end = start + len(value)
			i := slices.IndexFunc(members, func(m Member) bool { return m.Name == string(name) })
			if i >= 0 {
				value = members[i].Value
				done[i] = true
			}
			add(lead, value)
			return nil
		})
	})
	if err != nil {
		out = out[:1]
		clear(done)
	}
	for i, m := range members {
		if !done[i] {
			add(append(Quote(m.Name), ':'), m.Value)
		}
	}
	return append(out, '}')
}

// SetIn is Set on the object at a path, which is made if it is missing.
func SetIn(object []byte, path []string, members ...Member) []byte {
	if len(path) == 0 {
		return Set(object, members...)
	}
	return Set(object, M(path[0], SetIn(Get(object, path[0]), path[1:], members...)))
}

// Array builds an array.
func Array(elements ...[]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// Bool returns b as JSON.
func Bool(b bool) []byte { return strconv.AppendBool(nil, b) }

// Int returns n as JSON.
func Int(n int64) []byte { return strconv.AppendInt(nil, n, 10) }

// Strings returns texts as a JSON array.
func Strings(texts []string) []byte {
	quoted := make([][]byte, len(texts))
	for i, text := range texts {
		quoted[i] = Quote(text)
	}
	return Array(quoted...)
}

// Canonical returns a value with its members sorted, no white space and one
// spelling for each string. Numbers keep theirs, since rounding would make two
// values equal. A value that has no such form comes back as it is.
func Canonical(value []byte) []byte {
	canonical, err := jsontext.AppendFormat(nil, value, jsontext.ReorderRawObjects(true))
	if err != nil {
		return value
	}
	return canonical
}
