// Package suggest suggests what a mistyped word was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the candidate closest to word, if one is close enough to be likely.
func Closest(word string, candidates []string) (best string, ok bool) {
	least := max(2, len(word)/3) + 1
	for _, c := range candidates {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(c)); d < least {
			best, least, ok = c, d, true
		}
	}
	return best, ok
}
