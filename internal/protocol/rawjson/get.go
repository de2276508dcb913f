package rawjson

import "errors"

// errFound stops a walk that has reached its value.
var errFound = errors.New("found")

// Get returns the value at a path of member names, or nil if there is none.
// It reads no further than it must.
func Get(object []byte, path ...string) []byte {
	var value []byte
	var descend func(r *Reader, path []string) error
	descend = func(r *Reader, path []string) error {
		if len(path) == 0 {
			v, err := r.Value()
			if err == nil {
				value = v
			}
			return errFound
		}
		return r.Members(func(name []byte) error {
			if string(name) == path[0] {
				_ = descend(r, path[1:])
				return errFound
			}
			_, err := r.Value()
			return err
		})
	}
	_ = Read(object, func(r *Reader) error { return descend(r, path) })
	return value
}

// Text returns the string at a path, or "".
func Text(object []byte, path ...string) string {
	text, _ := String(Get(object, path...))
	return text
}

// IsTrue reports whether the value at a path is true.
func IsTrue(object []byte, path ...string) bool { return string(Get(object, path...)) == "true" }

// Members returns the members of an object, or none for anything else.
func Members(object []byte) (members []Member) {
	_ = Read(object, func(r *Reader) error {
		return r.Members(func(name []byte) error {
			m := Member{Name: string(name)}
			var err error
			m.Value, err = r.Value()
			if err == nil {
				members = append(members, m)
			}
			return err
		})
	})
	return members
}

// Elements returns the elements of an array, or none for anything else.
func Elements(array []byte) (elements [][]byte) {
	_ = Read(array, func(r *Reader) error {
		return r.Array(func() error {
			value, err := r.Value()
			if err == nil {
				elements = append(elements, value)
			}
			return err
		})
	})
	return elements
}
