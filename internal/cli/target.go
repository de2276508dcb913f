package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/caddymodule"
	"github.com/caddy-reach/caddy-reach/internal/site"
)

// targetFlags name an upstream on the command line.
type targetFlags struct {
	to, openapi, baseURL string
	headers, env         []string
}

// target is the upstream that the flags name, as a module and as the parts of its Caddyfile line.
type target struct {
	module caddy.Module
	// words follow `upstream` on its line.
	words   []string
	baseURL string
	// settings are its headers or variables. settingWord starts the line of each.
	settings    map[string]string
	settingWord string
}

func (f *targetFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SetInterspersed(false) // a stdio server's flags are its own
	flags.StringVar(&f.to, "to", "", "URL of the MCP server, such as http://localhost:3000/mcp")
	flags.StringVar(&f.openapi, "openapi", "", "OpenAPI document of an HTTP API: a file, a URL or a built folder")
	flags.StringVar(&f.baseURL, "base-url", "", "URL that the document's paths follow (default: the document's server)")
	flags.StringArrayVar(&f.headers, "header", nil,
		`Header for the upstream, such as "Authorization: Bearer {env.TOKEN}"`)
	flags.StringArrayVar(&f.env, "env", nil, "Variable for the command: NAME=value, or NAME to pass on this shell's")
}

// target returns the upstream. command is the stdio server's command line, if there is one.
func (f *targetFlags) target(command []string) (target, error) {
	if err := f.check(len(command) > 0); err != nil {
		return target{}, err
	}
	if len(command) > 0 {
		return f.execTarget(command), nil
	}
	headers, err := f.parseHeaders()
	if err != nil {
		return target{}, err
	}
	if f.openapi != "" {
		return f.apiTarget(headers), nil
	}
	return f.remoteTarget(headers)
}

func (f *targetFlags) check(hasCommand bool) error {
	named := len(nonEmpty(f.to, f.openapi))
	if hasCommand {
		named++
	}
	switch {
	case named != 1:
		return errors.New("name one MCP server: --to URL, -- COMMAND for one that speaks stdio, " +
			"or --openapi SPEC for an HTTP API")
	case f.baseURL != "" && f.openapi == "":
		return errors.New("--base-url goes with --openapi")
	case hasCommand && len(f.headers) > 0:
		return errors.New("--header is for a URL; a command takes --env")
	case !hasCommand && len(f.env) > 0:
		return errors.New("--env is for a command; a URL takes --header")
	}
	return nil
}

func (f *targetFlags) execTarget(command []string) target {
	env := map[string]string{}
	for _, variable := range f.env {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			value = "{env." + name + "}"
		}
		env[name] = value
	}
	return target{
		module:      &caddymodule.ExecUpstream{Command: command, Env: env},
		words:       append([]string{"exec"}, command...),
		settings:    env,
		settingWord: "env",
	}
}

func (f *targetFlags) apiTarget(headers caddymodule.Headers) target {
	return target{
		module:      &caddymodule.OpenAPIUpstream{Source: f.openapi, BaseURL: f.baseURL, Headers: headers},
		words:       []string{"openapi", f.openapi},
		baseURL:     f.baseURL,
		settings:    headers,
		settingWord: "header",
	}
}

func (f *targetFlags) remoteTarget(headers caddymodule.Headers) (target, error) {
	u, err := caddymodule.ParseUpstreamURL(f.to)
	if err != nil {
		return target{}, fmt.Errorf("--to: %w", err)
	}
	remote := caddymodule.Remote{URL: f.to, Headers: headers}
	if u.Path == "" {
		remote.URL = u.JoinPath(site.DefaultPath).String()
	}

	t := target{settings: headers, settingWord: "header"}
	if strings.HasSuffix(u.Path, "/sse") { // where nearly all HTTP+SSE servers listen
		t.module = &caddymodule.SSEUpstream{Remote: remote}
		t.words = []string{"sse", remote.URL}
	} else {
		t.module = &caddymodule.HTTPUpstream{Remote: remote}
		t.words = []string{remote.URL}
	}
	return t, nil
}

func (f *targetFlags) parseHeaders() (caddymodule.Headers, error) {
	parsed := caddymodule.Headers{}
	for _, header := range f.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, errors.New(`--header takes "Name: value"`)
		}
		parsed[http.CanonicalHeaderKey(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	return parsed, nil
}

// nonEmpty returns the values that are not empty, or nil if there are none.
func nonEmpty(values ...string) (list []string) {
	for _, value := range values {
		if value != "" {
			list = append(list, value)
		}
	}
	return list
}
