package policy_test

import (
	"fmt"

	"github.com/caddy-reach/caddy-reach/policy"
)

func Example() {
	p, err := policy.New(policy.Config{Groups: []policy.Group{{
		Name: "tickets", Tools: []string{"*_ticket"},
		Ceilings: []policy.CeilingRule{
			{Ceiling: policy.CeilingRead},
			{Ceiling: policy.CeilingWrite, For: []string{"team:support"}},
		},
	}}})
	if err != nil {
		panic(err)
	}
	update := p.Classify(policy.Tool{Name: "update_ticket", Destructive: policy.False})

	fmt.Println(update.Decide(&policy.Caller{Teams: []string{"support"}, Token: policy.CeilingDelete}, nil).Allowed())
	fmt.Println(update.Decide(&policy.Caller{Token: policy.CeilingDelete}, nil).Explain())
	// Output:
	// true
	// The tool update_ticket has the level write (the tool says so), and your ceiling in the group tickets is read. Only the operator of this server can raise that ceiling, in the gate's config.
}
