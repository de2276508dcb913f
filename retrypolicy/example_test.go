package retrypolicy_test

import (
	"context"
	"fmt"
	"net/http"

	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// After a 504 the work may be done, so a read is tried again and a write is not.
func Example() {
	for _, level := range []policy.Level{policy.Read, policy.Write} {
		timedOut := false
		attempts, err := retrypolicy.Do(context.Background(), level, func() error {
			if timedOut {
				return nil
			}
			timedOut = true
			return &retrypolicy.Failure{Status: http.StatusGatewayTimeout}
		})
		fmt.Println(level, attempts, err)
	}
	// Output:
	// read 2 <nil>
	// write 1 answered 504 Gateway Timeout
}
