package caddymodule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

func init() { subcommands = append(subcommands, toolsCommand) }

type toolsFlags struct {
	configFlags
	offline
	as, endpoint string
	json         bool
}

func toolsCommand() *cobra.Command {
	var f toolsFlags
	cmd := &cobra.Command{
		Use: "tools [--as WHO] [--endpoint PATH] [--json]", Short: "Shows what the policy makes of each of the upstream's tools", Args: cobra.NoArgs,
		Long: `Lists the upstream of each endpoint, and shows each tool's group and level, where
the level came from, the ceiling, and whether the caller is shown the tool.
It also says who can read resources and get prompts.
It needs no running server and no token.`,
	}
	f.addTo(cmd)
	f.run(cmd, f.show)
	cmd.Flags().StringVar(&f.as, "as", "", "The caller: owner, key:NAME, or a person, such as ana@example.com,team:support (default: one whom no rule names)")
	cmd.Flags().StringVar(&f.endpoint, "endpoint", "", "Only this endpoint: its path, or its whole URL")
	cmd.Flags().BoolVar(&f.json, "json", false, "Print JSON")
	return cmd
}

func (f *toolsFlags) show(cmd *cobra.Command, _ []string) error {
	sites, err := f.handlers()
	if err != nil {
		return err
	}
	var urls []string
	var failures []error // one upstream that is down does not hide the others
	all := []*toolreport.Overview{}
	for _, c := range sites {
		urls = append(urls, c.site.urls()...)
		for _, ep := range c.site.endpoints {
			if f.endpoint != "" && c.site.paths[strings.TrimPrefix(f.endpoint, c.site.url)] != ep {
				continue
			}
			if o, err := f.overview(c, ep); err != nil {
				failures = append(failures, fmt.Errorf("%s%s: %w", c.site.url, ep.path, err))
			} else {
				all = append(all, o)
			}
		}
	}
	if len(all)+len(failures) == 0 {
		return fmt.Errorf("--endpoint %s: the config has %s", f.endpoint, strings.Join(urls, ", "))
	}
	return errors.Join(append(failures, f.print(cmd.OutOrStdout(), all))...)
}

func (f *toolsFlags) overview(c configured, ep *endpoint) (*toolreport.Overview, error) {
	caller, err := c.caller(f.as)
	if err != nil {
		return nil, err
	}
	tools, err := f.tools(c, ep, caller, listOnce)
	if err != nil {
		return nil, err
	}
	if ep.lock != nil {
		ep.lock.Load()
	}
	o := toolreport.Of(ep.policy, tools, caller)
	o.Endpoint, o.As, o.Problem = c.site.url+ep.path, cmp.Or(f.as, toolreport.Anyone), ep.lockProblem()
	return o, nil
}

func (f *toolsFlags) print(out io.Writer, all []*toolreport.Overview) error {
	if f.json {
		return printJSON(out, all)
	}
	for i, o := range all {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := o.WriteTable(out, colorful(out)); err != nil {
			return err
		}
	}
	return nil
}

// printJSON escapes hidden characters too, since JSON is also read on terminals.
func printJSON[T any](out io.Writer, list []T) error {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	if err := enc.Encode(list); err != nil {
		return err
	}
	_, err := io.WriteString(out, safetext.Lines(text.String()))
	return err
}

// colorful follows no-color.org.
func colorful(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
