package harness

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// CodeArguments returns the arguments of a call that runs code.
func CodeArguments(code string) string { return `{"code":` + string(rawjson.Quote(code)) + `}` }

// Execute runs a script.
func Execute(t testing.TB, c Client, code string) *Reply {
	t.Helper()
	return c.Call(t, "execute", CodeArguments(code))
}

// WantReturned checks the text of what a script returned.
func WantReturned(t testing.TB, r *Reply, want string) {
	t.Helper()
	if got := r.WantResult(t).Result.Content[0].Text; got != want {
		t.Errorf("the script returned\n%s\nwant\n%s", got, want)
	}
}
