package routes

import (
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// smallBody is the size of net/http's write buffer.
const smallBody = 4 << 10

// tuning keeps two gates of one server from changing its proxies at once.
var tuning sync.Mutex

// TuneProxies tells the proxies behind a gate that small bodies are in memory,
// as the gate's are. They then send header and body in one write, which saves
// about a tenth of a call's cost. It must run after they are provisioned, and
// before any request reaches them.
func TuneProxies(server *caddyhttp.Server, publicURL string) {
	tuning.Lock()
	defer tuning.Unlock()
	behind, _ := Check(server, publicURL)
	for _, tune := range behind.Tunes {
		tune()
	}
}

// tuner returns the function that has a proxy buffer small bodies, or nil if that is not safe.
func (rr reader) tuner(h *reverseproxy.Handler) func() {
	// reverse_proxy reuses the buffer when it returns. Only over plain HTTP/1 is a
	// small body sure to have gone with the header by then.
	transport, _ := h.Transport.(*reverseproxy.HTTPTransport)
	plainHTTP1 := transport != nil && transport.TLS == nil && !slices.Contains(transport.Versions, "h2c")
	inNamedRoute := rr.depth > 0 // which may serve other sites too
	if !plainHTTP1 || inNamedRoute || h.RequestBuffers != 0 {
		return nil
	}
	return func() { h.RequestBuffers = smallBody }
}
