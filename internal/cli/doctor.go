package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/caddymodule"
	"github.com/caddy-reach/caddy-reach/internal/cli/doctor"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

type doctorFlags struct {
	doctor.Exam
	json bool
}

func doctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor URL [--key KEY]",
		Short: "Walks a deployment as a client would, and says what to fix",
		Long: `Checks that the endpoint can be reached, its 401 challenge, both discovery
documents and CORS; with a key, also the tool list, streaming, and which of the
endpoint's servers answer. It calls no tool.`,
		Example: `  caddy mcp doctor https://mcp.example.com/mcp --key '{env.MCP_KEY}'`,
		Args:    cobra.ExactArgs(1),
		RunE:    f.run,
	}
	cmd.Flags().StringVar(&f.Key, "key", "",
		"An API key or a token; {env.NAME} or {file./path} keeps it off the command line")
	cmd.Flags().StringVar(&f.Origin, "origin", "http://localhost:6274",
		"Origin of a page that should be able to connect")
	cmd.Flags().BoolVar(&f.json, "json", false, "Print JSON")
	return cmd
}

// resolve checks the URL and the flags, and puts them in the form that a client would send.
func (f *doctorFlags) resolve(endpointURL string) (err error) {
	f.URL, err = caddymodule.ParseUpstreamURL(endpointURL)
	if err != nil {
		return errors.New("give the endpoint's whole URL, such as https://mcp.example.com/mcp")
	}
	if f.URL.Path == "/" {
		f.URL.Path = ""
	}

	page, err := url.Parse(f.Origin)
	if err != nil || page.Scheme == "" || page.Host == "" {
		return errors.New("--origin takes a page's origin, such as https://app.example.com")
	}
	f.Origin = strings.ToLower(page.Scheme + "://" + page.Host) // as a browser sends it, whatever was pasted

	f.Key, err = placeholder.Resolve(strings.TrimSpace(f.Key))
	if err != nil {
		return fmt.Errorf("--key: %w", err)
	}
	return nil
}

func (f *doctorFlags) run(cmd *cobra.Command, args []string) error {
	err := f.resolve(args[0])
	if err != nil {
		return err
	}

	var findings []doctor.Finding
	failures := 0
	f.Run(cmd.Context(), func(finding doctor.Finding) {
		findings = append(findings, finding)
		if finding.Status == doctor.Failure {
			failures++
		}
		if !f.json {
			fmt.Fprint(cmd.OutOrStdout(), finding)
		}
	})

	if f.json {
		err = printJSON(cmd.OutOrStdout(), findings)
	}
	if failures > 0 {
		return errors.New(safetext.Count(failures, "check") + " failed")
	}
	return err
}
