package wire

// HeaderParamsHolder lets a public type hand a tool's header parameters to this
// module's other packages without showing them in its API. The type embeds
// HeaderParamsHolder under an unexported alias.
type HeaderParamsHolder struct{ params []HeaderParam }

// HoldHeaderParams reads the header parameters of a tool's definition, and keeps them.
func HoldHeaderParams(tool []byte) HeaderParamsHolder { return HeaderParamsHolder{HeaderParams(tool)} }

func (h *HeaderParamsHolder) heldParams() []HeaderParam { return h.params }

// HeaderParamsOf returns the parameters of a value that embeds a HeaderParamsHolder, such as a *toolsfilter.Tool.
func HeaderParamsOf(holder interface{ heldParams() []HeaderParam }) []HeaderParam {
	return holder.heldParams()
}
