package serve

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// maxRedirects is ample for a trailing slash and a rename, and ends a loop.
const maxRedirects = 3

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.StatusCode != http.StatusNotModified
}

// redirect points the exchange at the new place, or else returns its end.
func (x *exchange) redirect(resp *http.Response, hops int) ([]byte, error) {
	location := resp.Header.Get("Location")
	to, err := x.url.Parse(location)
	// Only these two say that nothing was done. The others may follow a write that was.
	again := resp.StatusCode == http.StatusTemporaryRedirect || resp.StatusCode == http.StatusPermanentRedirect
	safe := x.Method == http.MethodGet || x.Method == http.MethodHead
	var why string
	switch {
	case resp.StatusCode == http.StatusSeeOther && !safe:
		return x.result(resp, nil)
	case err != nil || location == "":
		why = "It names no place to go."
	case !strings.EqualFold(to.Host, x.url.Host) || to.Scheme == "https" && x.url.Scheme == "http":
		why = fmt.Sprintf("It redirects to another host, %s://%.200s, which the gate never follows. If the API has moved there, the operator must set base_url.", to.Scheme, to.Host)
	case !again && (!safe || !x.reads()):
		why = fmt.Sprintf("It redirects to %.200s, which is not followed for this method.", x.secrets.hideText(to.EscapedPath()))
	case hops == maxRedirects:
		why = fmt.Sprintf("It redirected more than %d times.", maxRedirects)
	default:
		if err := x.staysOnRoute(to); err != nil {
			why = fmt.Sprintf("It redirects to %.200s, which is not followed: %v.", x.secrets.hideText(to.EscapedPath()), err)
			break
		}
		// Behind a proxy, a server often names itself with http://.
		x.url = &url.URL{Scheme: x.url.Scheme, Host: x.url.Host, Path: to.Path, RawPath: to.RawPath, RawQuery: to.RawQuery}
		return nil, nil
	}
	text := x.secrets.hideText(errorText(resp.StatusCode, why, nil))
	if again || x.reads() {
		return nil, wire.ToolError(text, x.peer.Modern())
	}
	return nil, &retrypolicy.Failure{Status: resp.StatusCode, Err: upstream.ToolFailure(text)}
}

// staysOnRoute refuses a place that could be another operation, whatever its level
// in the document: the operator's rules were asked about this tool alone.
func (x *exchange) staysOnRoute(to *url.URL) error {
	for name := range to.Query() {
		if artifact.OverridesMethod(name) {
			return errors.New("its query could change the request's method")
		}
	}
	samePath := strings.TrimSuffix(to.EscapedPath(), "/") == strings.TrimSuffix(x.url.EscapedPath(), "/")
	sameArguments := samePath && to.Query().Encode() == x.url.Query().Encode()
	if class := x.peer.Decision.Class; !sameArguments && class != nil && class.Conditional() {
		return errors.New("a rule on this tool's arguments has not seen the new ones, so make the call again with them")
	}
	if samePath {
		return nil
	}
	return x.catalog.router.CheckRedirect(x.Route, strings.TrimPrefix(to.EscapedPath(), x.prefix()))
}
