// Package toolsfilter cuts the tools that a caller may not call out of MCP
// replies, in JSON and in server-sent events, and adds cache hints. What
// survives keeps its bytes.
package toolsfilter

import (
	"io"

	"github.com/caddy-reach/caddy-reach/internal/protocol/sse"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Filter applies one policy to tool lists. It recognises a list that it has
// seen, and then does little more than copy it. It is safe for concurrent use.
type Filter struct {
	policy *policy.Policy
	memo   memo
}

// New returns a filter for a policy.
func New(p *policy.Policy) *Filter { return &Filter{policy: p} }

// JSON filters a response to tools/list. A message that is not plainly one
// list of tools is an error, and never comes back whole.
func (f *Filter) JSON(response []byte, caller *policy.Caller) ([]byte, error) {
	page, err := f.Parse(response)
	if err != nil {
		return nil, err
	}
	return page.Append(nil, caller), nil
}

// SSE copies a stream of events, and filters each one that holds a tool list.
// Other events pass as they come, at any size.
func (f *Filter) SSE(dst io.Writer, src io.Reader, caller *policy.Caller) error {
	var sieve wire.Collector
	defer sieve.Release()
	enc := sse.Encoder{W: dst}
	_, err := io.Copy(&sse.Decoder{Emit: func(p sse.Part) error {
		p, ok, err := sieve.Take(p)
		if !ok {
			return err
		}
		if sieve.Summary().List {
			data, err := f.JSON(p.Data, caller)
			if err != nil {
				return err
			}
			p = p.With(data)
		}
		return enc.Encode(p)
	}}, src)
	return err
}
