package policy

// Housekeeping reports whether a method always passes: it touches nothing
// but the conversation itself, or its answer is filtered.
func Housekeeping(method string) bool {
	switch method {
	case "initialize", "server/discover", "ping", "tools/list", "logging/setLevel",
		"notifications/initialized", "notifications/cancelled", "notifications/progress",
		"notifications/roots/list_changed", "notifications/tasks/status":
		return true
	}
	return false
}

// methodLevel returns the level of a method that the specification defines,
// or zero for any other.
func methodLevel(method string) Level {
	switch method {
	case "resources/list", "resources/templates/list", "resources/read",
		"resources/subscribe", "resources/unsubscribe", "subscriptions/listen",
		"prompts/list", "prompts/get", "completion/complete",
		"tasks/get", "tasks/result", "tasks/update", "tasks/cancel":
		return Read
	case "tasks/list":
		return Activate // it would show one caller the tasks of all
	}
	return 0
}

// KnownMethod reports whether the specification defines a method for clients to send.
func KnownMethod(method string) bool {
	return method == "tools/call" || Housekeeping(method) || methodLevel(method) != 0
}

// ClassifyMethod is [Policy.Classify] for a method that is neither tools/call
// nor [Housekeeping].
func (p *Policy) ClassifyMethod(method string) *Class {
	c := &Class{Name: method, method: true, groups: []*group{p.top}}
	level := methodLevel(method)
	p.label(c, level, level)
	return c
}
