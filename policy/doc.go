// Package policy decides which tools a caller may see and call.
//
// A [Policy] is compiled from a [Config]. [Policy.Classify] gives a tool its
// level and groups, which do not depend on who asks, and [Class.Decide] and
// [Class.Listing] are the one decision, for a call and for a list. The package does no I/O.
package policy
