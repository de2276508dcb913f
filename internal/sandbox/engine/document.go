package engine

import (
	"strconv"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// document is the text of the caller's document, which is kept from one script to the next.
type document struct {
	parts [][]byte
	// listing is the number of the part that holds stubs, once a script has read it.
	listing *int
}

func (d *document) part(i int) []byte {
	if i >= len(d.parts) {
		return nil
	}
	return d.parts[i]
}

// member returns one member of a part's value: the number of the part that it
// links to, else its JSON, or nil if there is none.
func member(part []byte, name string) any {
	value := rawjson.Get(part, "value", name)
	if value == nil {
		return nil
	}
	if string(value) == "null" {
		for _, link := range rawjson.Elements(rawjson.Get(part, "links")) {
			steps := rawjson.Elements(link)
			if linked, _ := rawjson.String(steps[1]); linked == name {
				target, _ := strconv.Atoi(string(steps[0]))
				return target
			}
		}
	}
	return string(value)
}
