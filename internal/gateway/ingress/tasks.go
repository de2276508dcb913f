package ingress

// An upstream sees one account for all callers, so it cannot keep their tasks
// apart. The gate signs each task id for the caller who is given it, as it does
// a session id, and takes no id without that signature.

// taskScope differs from that of any session, since a path has no #.
func (x *clientRequest) taskScope() string { return x.response.endpoint.Path + "#task" }

// Wrap implements tasks.Codec.
func (x *clientRequest) Wrap(id string) string {
	return x.response.endpoint.Sessions.seal(x.taskScope(), x.request.Caller, session{id: id})
}

// Unwrap implements tasks.Codec.
func (x *clientRequest) Unwrap(sealed string) (string, bool) {
	opened, ok := x.response.endpoint.Sessions.open(x.taskScope(), x.request.Caller, sealed)
	return opened.id, ok
}
