package caddymodule

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/child"
	"github.com/caddy-reach/caddy-reach/internal/upstream/bridge"
	"github.com/caddy-reach/caddy-reach/internal/upstream/link"
)

func init() { caddy.RegisterModule(new(ExecUpstream)) }

// minSecret is the length from which a value is hidden in what a process
// writes. A shorter one, such as "true", is no secret and would garble the text.
const minSecret = 8

// ExecUpstream is an MCP server that speaks on its standard input and output.
// {env.*} and {file.*} are resolved in every field.
type ExecUpstream struct {
	// Command is the program and its arguments. No shell reads them.
	Command []string `json:"command"`
	// Env is added to a minimal environment. The process gets none of Caddy's other variables.
	Env map[string]string `json:"env,omitempty"`
	// Dir is the working folder. Default: Caddy's.
	Dir string `json:"dir,omitempty"`
	// Shared has one process serve every caller. By default no process serves two.
	Shared bool `json:"shared,omitempty"`

	connection
}

// CaddyModule returns the Caddy module information.
func (*ExecUpstream) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: upstreamNamespace + ".exec", New: func() caddy.Module { return new(ExecUpstream) }}
}

// UnmarshalCaddyfile reads:
//
//	upstream exec <command> <args>... {
//		env <name> <value>
//		dir <path>
//		shared
//	}
func (u *ExecUpstream) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	if u.Command = d.RemainingArgs(); len(u.Command) == 0 {
		return usage(d, "upstream exec <command> <args>...")
	}
	return lines{
		"env": func(d *caddyfile.Dispenser) error {
			var name, value string
			if !d.AllArgs(&name, &value) || strings.Contains(name, "=") {
				return usage(d, "env <name> <value>")
			}
			u.setEnv(name, value)
			return nil
		},
		"dir": func(d *caddyfile.Dispenser) error {
			if !d.AllArgs(&u.Dir) {
				return usage(d, "dir <path>")
			}
			return nil
		},
		"shared": func(d *caddyfile.Dispenser) error {
			if u.Shared = true; d.NextArg() {
				return d.Err("shared takes no value: leave the line out for a process for each person")
			}
			return nil
		},
	}.parseBlock(d, "upstream exec")
}

func (u *ExecUpstream) setEnv(name, value string) {
	if u.Env == nil {
		u.Env = map[string]string{}
	}
	u.Env[name] = value
}

// Provision checks that the command can be run. It starts no process.
func (u *ExecUpstream) Provision(ctx caddy.Context) error {
	cmd, err := u.resolve()
	if err != nil {
		return err
	}
	settings := fmt.Sprintf("%q %q %q %q %t", cmd.Command, cmd.Args, cmd.Env, cmd.Dir, cmd.Shared)
	return u.open(ctx, settings, func(logger func() *slog.Logger) *bridge.Bridge {
		cmd.Logger = logger
		return bridge.Across(link.Stdio(cmd))
	})
}

// appendSecret adds a value line by line, since that is how output is logged.
func appendSecret(secrets []string, value string) []string {
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minSecret {
			secrets = append(secrets, line)
		}
	}
	return secrets
}

func (u *ExecUpstream) resolve() (cmd link.Command, err error) {
	if len(u.Command) == 0 {
		return cmd, errors.New("upstream exec needs a command")
	}
	cmd.Name, cmd.Shared, cmd.Env = u.Command[0], u.Shared, child.MinimalEnv()
	resolve := func(what, text string, secret bool) string {
		value, failure := resolveSetting(text)
		if failure != nil {
			err = fmt.Errorf("%s: %w", what, failure)
		}
		if secret {
			cmd.Secrets = appendSecret(cmd.Secrets, value)
		}
		// A program prints the token of --token={env.TOKEN} without its flag.
		for _, placeholder := range placeholderPattern.FindAllString(text, -1) {
			part, _ := resolveSetting(placeholder)
			cmd.Secrets = appendSecret(cmd.Secrets, part)
		}
		return value
	}
	for _, arg := range u.Command[1:] {
		cmd.Args = append(cmd.Args, resolve("an argument", arg, false))
	}
	for _, name := range slices.Sorted(maps.Keys(u.Env)) {
		cmd.Env = append(cmd.Env, name+"="+resolve("env "+name, u.Env[name], true))
	}
	if cmd.Command, cmd.Dir = resolve("the command", cmd.Name, false), resolve("dir", u.Dir, false); err != nil {
		return cmd, err
	}
	if info, err := os.Stat(cmd.Dir); cmd.Dir != "" && (err != nil || !info.IsDir()) {
		return cmd, fmt.Errorf("dir %s is not a folder", cmd.Dir)
	}
	if filepath.Base(cmd.Command) != cmd.Command && !filepath.IsAbs(cmd.Command) {
		if cmd.Command, err = filepath.Abs(filepath.Join(cmd.Dir, cmd.Command)); err != nil {
			return cmd, err
		}
	}
	if cmd.Command, err = exec.LookPath(cmd.Command); err != nil {
		return cmd, fmt.Errorf("the command %s cannot be run: %w. Install it, or give its whole path; write each argument as a word of its own", cmd.Name, errors.Unwrap(err))
	}
	return cmd, nil
}
