package toolsfilter_test

import (
	"fmt"

	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

func Example() {
	readOnly, _ := policy.New(policy.Config{})
	response := `{"jsonrpc":"2.0","id":1,"result":{"tools":[` +
		`{"name":"get","annotations":{"readOnlyHint":true}},{"name":"drop"}]}}`

	filtered, err := toolsfilter.New(readOnly).JSON([]byte(response), &policy.Caller{Token: policy.CeilingDelete})
	fmt.Println(string(filtered), err)
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"get","annotations":{"readOnlyHint":true}}]}} <nil>
}
