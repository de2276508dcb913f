package caddymodule

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/internal/upstream/bridge"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
	"github.com/caddy-reach/caddy-reach/internal/upstream/httpclient"
	"github.com/caddy-reach/caddy-reach/internal/upstream/mcpclient"
)

func init() {
	caddy.RegisterModule(new(HTTPUpstream))
	caddy.RegisterModule(new(SSEUpstream))
}

// Remote says where an upstream is, and what is sent to it.
type Remote struct {
	// URL is the server's whole URL, with its path.
	URL string `json:"url"`
	// Headers are added to each request.
	Headers Headers `json:"headers,omitempty"`
}

// UnmarshalCaddyfile reads:
//
//	upstream [sse] <url> {
//		header <name> <value>
//	}
func (r *Remote) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	if !d.AllArgs(&r.URL) {
		return usage(d, "upstream [sse] <url>` or `upstream exec <command> <args>...")
	}
	if !strings.Contains(r.URL, "{") {
		if _, err := parseUpstreamURL(r.URL); err != nil {
			return d.WrapErr(err)
		}
	}
	return lines{"header": r.Headers.parseLine}.parseBlock(d, "upstream")
}

// parseUpstreamURL does not quote the URL in its errors, since it may hold a secret.
func parseUpstreamURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("an upstream needs a whole URL with its path, such as http://localhost:3000/mcp")
	case u.User != nil:
		return nil, errors.New("an upstream's URL takes no user or password: send them with `header Authorization …`")
	}
	return u, nil
}

// connect provisions the upstream that open makes of the server.
func (r *Remote) connect(ctx caddy.Context, c *connection, open func(*httpclient.Server) *bridge.Bridge) error {
	setting, err := placeholder.ParseURL(r.URL)
	if err != nil {
		return fmt.Errorf("the URL: %w", err)
	}
	target, err := parseUpstreamURL(setting.Value)
	if err != nil {
		return err
	}
	c.Source, err = credential.New(credential.Config{
		Headers:              r.Headers,
		Secrets:              setting.Secrets,
		ForwardAuthorization: true,
		Values:               requestValues,
	})
	if err != nil {
		return err
	}
	return c.open(ctx, fmt.Sprintf("%q %s", target, c.Fingerprint()), func(func() *slog.Logger) *bridge.Bridge {
		return open(httpclient.New(target))
	})
}

// HTTPUpstream is an MCP server that speaks Streamable HTTP, in either era.
type HTTPUpstream struct {
	Remote
	connection
}

// CaddyModule returns the Caddy module information.
func (*HTTPUpstream) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: upstreamNamespace + ".http", New: func() caddy.Module { return new(HTTPUpstream) }}
}

// Provision resolves the URL and headers. It does not connect.
func (u *HTTPUpstream) Provision(ctx caddy.Context) error {
	return u.connect(ctx, &u.connection, bridge.NewHTTP)
}

// SSEUpstream is an MCP server that speaks only the deprecated HTTP+SSE transport.
type SSEUpstream struct {
	Remote
	connection
}

// CaddyModule returns the Caddy module information.
func (*SSEUpstream) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: upstreamNamespace + ".sse", New: func() caddy.Module { return new(SSEUpstream) }}
}

// Provision resolves the URL and headers. It does not connect.
func (u *SSEUpstream) Provision(ctx caddy.Context) error {
	return u.connect(ctx, &u.connection, func(s *httpclient.Server) *bridge.Bridge { return bridge.NewPersistent(mcpclient.SSE(s)) })
}
