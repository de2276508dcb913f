// Package policy decides which tools a caller may see and call.
//
// A [Policy] is compiled from a [Config]. [Policy.Classify] gives a tool its
// level and groups, which do not depend on who asks, and [Class.Decide] is the
// one decision that listing and calling share. The package does no I/O.
package policy
