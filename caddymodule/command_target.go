package caddymodule

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"
)

// target is the upstream that a command is given on its command line.
type target struct {
	to, openapi, baseURL string
	headers, env         []string
}

func (t *target) addTo(cmd *cobra.Command) {
	cmd.Flags().SetInterspersed(false) // a stdio server's flags are its own
	cmd.Flags().StringVar(&t.to, "to", "", "URL of the MCP server, such as http://localhost:3000/mcp")
	cmd.Flags().StringVar(&t.openapi, "openapi", "", "OpenAPI document of an HTTP API: a file, a URL or a built folder")
	cmd.Flags().StringVar(&t.baseURL, "base-url", "", "URL that the document's paths follow (default: the document's server)")
	cmd.Flags().StringArrayVar(&t.headers, "header", nil, `Header for the upstream, such as "Authorization: Bearer {env.TOKEN}"`)
	cmd.Flags().StringArrayVar(&t.env, "env", nil, "Variable for the command: NAME=value, or NAME to pass on this shell's")
}

// module returns the upstream. args are the command's arguments.
func (t *target) module(args []string) (caddy.Module, error) {
	switch {
	case t.to != "" && t.openapi != "", (t.to+t.openapi == "") == (len(args) == 0):
		return nil, errors.New("name one MCP server: --to URL, -- COMMAND for one that speaks stdio, or --openapi SPEC for an HTTP API")
	case t.baseURL != "" && t.openapi == "":
		return nil, errors.New("--base-url goes with --openapi")
	case len(args) > 0 && len(t.headers) > 0:
		return nil, errors.New("--header is for a URL; a command takes --env")
	case len(args) > 0:
		return t.command(args), nil
	case len(t.env) > 0:
		return nil, errors.New("--env is for a command; a URL takes --header")
	}
	headers, err := t.parseHeaders()
	if err != nil {
		return nil, err
	}
	if t.openapi != "" {
		return &OpenAPIUpstream{Source: t.openapi, BaseURL: t.baseURL, Headers: headers}, nil
	}
	u, err := parseUpstreamURL(t.to)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--to: %w", err)
	case u.Path == "":
		return &HTTPUpstream{Remote: Remote{u.JoinPath(defaultEndpoint).String(), headers}}, nil
	case strings.HasSuffix(u.Path, "/sse"): // where nearly all such servers listen
		return &SSEUpstream{Remote: Remote{t.to, headers}}, nil
	}
	return &HTTPUpstream{Remote: Remote{t.to, headers}}, nil
}

func (t *target) command(args []string) *ExecUpstream {
	u := &ExecUpstream{Command: args}
	for _, variable := range t.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			value = "{env." + name + "}"
		}
		u.setEnv(name, value)
	}
	return u
}

func (t *target) parseHeaders() (Headers, error) {
	headers := Headers{}
	for _, header := range t.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, errors.New(`--header takes "Name: value"`)
		}
		headers[http.CanonicalHeaderKey(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	return headers, nil
}
