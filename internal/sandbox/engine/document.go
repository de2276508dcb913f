package engine

import (
	"strconv"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// documents holds the text of the caller's documents, which is kept from one script to the next.
type documents struct {
	// parts are by document.
	parts map[int][][]byte
	// listing is the last part with stubs that a script has read.
	listing *partNumber
}

type partNumber struct{ document, part int }

func (d *documents) part(document, i int) []byte {
	if i >= len(d.parts[document]) {
		return nil
	}
	return d.parts[document][i]
}

func (d *documents) forget(document int) {
	delete(d.parts, document)
	if d.listing != nil && d.listing.document == document {
		d.listing = nil
	}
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
