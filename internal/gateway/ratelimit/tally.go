package ratelimit

import (
	"slices"
	"time"
)

const (
	// roundLifetime is how long a client has to come back with the input that a server asked for.
	roundLifetime = 10 * time.Minute
	// maxRounds keeps a client from making endless requests as one call.
	maxRounds = 32
	// maxOpenRounds bounds a tally. A round that is pushed out counts as a new call.
	maxOpenRounds = 128
)

// tally is either a caller's reads, or the caller's other calls.
type tally struct {
	Calls history `json:"calls"`
	// Rounds are the requests that the server has invited, to go on with calls that are already counted.
	Rounds []round `json:"rounds,omitempty"`
}

// round lets one request pass uncounted.
type round struct {
	// ID is a digest of the call, and of the requestState that the server gave for it.
	ID string `json:"id"`
	// Number is how many rounds of the call came before.
	Number  int       `json:"number"`
	Expires time.Time `json:"expires"`
}

// findRound returns the index of an open round, or -1.
func (t *tally) findRound(id string, now time.Time) int {
	return slices.IndexFunc(t.Rounds, func(r round) bool { return r.ID == id && now.Before(r.Expires) })
}

func (t *tally) addRound(r round, now time.Time) {
	t.Rounds = slices.DeleteFunc(t.Rounds, func(r round) bool { return !now.Before(r.Expires) })
	if len(t.Rounds) >= maxOpenRounds {
		t.Rounds = slices.Delete(t.Rounds, 0, 1)
	}
	t.Rounds = append(t.Rounds, r)
}
