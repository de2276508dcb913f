package upstream

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
)

// maxRedirects is ample for a trailing slash and one move, and ends a loop.
const maxRedirects = 3

// Redirect is the error of an [HTTPResponse] that was a redirect.
type Redirect struct {
	Status   int
	Location string
}

func (r *Redirect) Error() string { return fmt.Sprintf("HTTP %d to %s", r.Status, r.Location) }

// FollowRedirects calls send, and calls it again with the new path and query for as long
// as the upstream redirects within itself. send gets nil the first time, and
// returns the URL that it asked for; it must always use the same host.
func FollowRedirects(send func(target *url.URL) (asked *url.URL, err error)) error {
	var target *url.URL
	for range maxRedirects + 1 {
		asked, err := send(target)
		redirect, ok := errors.AsType[*Redirect](err)
		if !ok {
			return err
		}
		target, err = redirect.target(asked)
		if err != nil {
			return err
		}
	}
	return redirectError("The upstream redirected more than %d times", maxRedirects)
}

// errDropsBody is the cause of a failure for any redirect but 307 and 308.
const errDropsBody = PublicError(
	"following it would drop the request's body, so the operator must give the gate the upstream's final URL")

// target returns the path and query to ask for next, or why the redirect is not followed.
func (r *Redirect) target(asked *url.URL) (*url.URL, error) {
	if r.Status != http.StatusTemporaryRedirect && r.Status != http.StatusPermanentRedirect {
		// After these, and 303 above all, the work may have been done.
		return nil, &retrypolicy.Failure{Status: r.Status, Err: errDropsBody}
	}
	to, err := asked.Parse(r.Location)
	if err != nil || r.Location == "" || !strings.HasPrefix(to.Path, "/") || strings.HasPrefix(to.Path, "//") {
		return nil, redirectError("The upstream answered HTTP %d with no usable Location", r.Status)
	}
	// A server that only wants its slash often names itself by an inner address.
	onlySlash := to.Path != asked.Path && strings.TrimSuffix(to.Path, "/") == strings.TrimSuffix(asked.Path, "/")
	if !onlySlash && !strings.EqualFold(to.Host, asked.Host) {
		return nil, redirectError(
			"The upstream redirected to another host, %.200q, and the gate never follows that", to.Host)
	}
	return &url.URL{Path: to.Path, RawPath: to.RawPath, RawQuery: to.RawQuery}, nil
}

func redirectError(format string, args ...any) error {
	format += ". The operator must give the gate the upstream's final URL."
	return wire.Errorf(http.StatusBadGateway, wire.CodeInternal, format, args...)
}
