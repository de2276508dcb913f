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
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(c))
		if distance < least {
			best = c
			least = distance
			ok = true
		}
	}
	return best, ok
}
