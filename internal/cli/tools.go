package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/site"
)

type toolsFlags struct {
	configFlags
	offline
	as, endpoint string
	json         bool
}

func toolsCommand() *cobra.Command {
	var f toolsFlags
	cmd := &cobra.Command{
		Use:   "tools [--as WHO] [--endpoint PATH] [--json]",
		Short: "Shows what the policy makes of each of the upstream's tools",
		Long: `Lists the upstream of each endpoint, and shows each tool's group and level, where
the level came from, the ceiling, and whether the caller is shown the tool.
It also says who can read resources and get prompts.
It needs no running server and no token.`,
		Args: cobra.NoArgs,
	}
	f.addTo(cmd)
	f.setBody(cmd, f.run)
	cmd.Flags().StringVar(&f.as, "as", "",
		"The caller: owner, key:NAME, or a person, such as ana@example.com,team:support "+
			"(default: one whom no rule names)")
	cmd.Flags().StringVar(&f.endpoint, "endpoint", "", "Only this endpoint: its path, or its whole URL")
	cmd.Flags().BoolVar(&f.json, "json", false, "Print JSON")
	return cmd
}

func (f *toolsFlags) run(cmd *cobra.Command, _ []string) error {
	sites, err := f.sites()
	if err != nil {
		return err
	}

	var urls []string
	var failures []error // one upstream that is down does not hide the others
	reports := []*toolreport.Overview{}
	for _, s := range sites {
		urls = append(urls, s.EndpointURLs()...)
		for _, server := range f.chosenServers(s) {
			report, err := f.report(s, server)
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", server.ID(), err))
				continue
			}
			reports = append(reports, report)
		}
	}
	if len(reports) == 0 && len(failures) == 0 {
		return fmt.Errorf("--endpoint %s: the config has %s", f.endpoint, strings.Join(urls, ", "))
	}

	failures = append(failures, f.print(cmd.OutOrStdout(), reports))
	return errors.Join(failures...)
}

// chosenServers returns the site's servers, or with --endpoint only that endpoint's.
func (f *toolsFlags) chosenServers(s checkedSite) []*site.Server {
	if f.endpoint == "" {
		return s.Servers()
	}
	endpoint := s.EndpointAt(strings.TrimPrefix(f.endpoint, s.URL))
	if endpoint == nil {
		return nil
	}
	return endpoint.Servers
}

func (f *toolsFlags) report(s checkedSite, server *site.Server) (*toolreport.Overview, error) {
	caller, err := s.caller(f.as)
	if err != nil {
		return nil, err
	}
	tools, err := f.listTools(s, server, caller, listOnce)
	if err != nil {
		return nil, err
	}
	if server.Lock != nil {
		server.Lock.Load()
	}

	report := toolreport.Of(server.Policy, tools, caller)
	report.Endpoint = server.ID()
	report.As = cmp.Or(f.as, toolreport.Anyone)
	report.Problem = server.LockProblem()
	return report, nil
}

func (f *toolsFlags) print(out io.Writer, reports []*toolreport.Overview) error {
	if f.json {
		return printJSON(out, reports)
	}
	for i, report := range reports {
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := report.WriteTable(out, wantsColor(out)); err != nil {
			return err
		}
	}
	return nil
}
