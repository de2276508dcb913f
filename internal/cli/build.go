package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/caddymodule"
	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/policy"
)

type buildFlags struct {
	out                 string
	outputSchemas, json bool
}

func buildCommand() *cobra.Command {
	var f buildFlags
	cmd := &cobra.Command{
		Use:   "build SPEC --out DIR",
		Short: "Builds an OpenAPI document into a folder that the gate can serve",
		Long: `Reads an OpenAPI 3 or Swagger 2.0 document, in JSON or YAML, from a file or URL, and writes
mcp-tools.json, spec.json and products.json. Serve them with "upstream openapi DIR".`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&f.out, "out", "", "Folder to write")
	cmd.Flags().BoolVar(&f.outputSchemas, "output-schemas", false,
		"Give tools an outputSchema, for an upstream with output_schemas")
	cmd.Flags().BoolVar(&f.json, "json", false, "Print the report as JSON")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	return cmd
}

func (f *buildFlags) run(cmd *cobra.Command, spec string) error {
	source, err := caddymodule.ParseAPISource(spec)
	if err != nil {
		return err
	}

	source.OutputSchemas = f.outputSchemas
	source.Progress = func(done, total int) {
		showProgress(fmt.Sprintf("Building operation %d of %d", done, total))
	}
	showProgress("Reading the document")
	b, err := source.Load(cmd.Context(), nil)
	showProgress("")
	if err != nil {
		return err
	}

	if err := b.Files.WriteDir(f.out); err != nil {
		return err
	}
	report := newBuildReport(b)
	if f.json {
		return json.MarshalWrite(cmd.OutOrStdout(), report, json.Deterministic(true), jsontext.Multiline(true))
	}
	return report.print(cmd.OutOrStdout(), f.out)
}

// showProgress replaces the last line of a terminal. Anywhere else it prints nothing.
func showProgress(text string) {
	if isTerminal(os.Stderr) {
		fmt.Fprintf(os.Stderr, "\r%-50s\r", text)
	}
}

type buildReport struct {
	Source   artifact.Source      `json:"source"`
	Tools    int                  `json:"tools"`
	Levels   map[policy.Level]int `json:"levels"`
	Products int                  `json:"products"`
	Skipped  []skippedOperation   `json:"skipped"`
}

type skippedOperation struct {
	Operation string `json:"operation"`
	Reason    string `json:"reason"`
}

func newBuildReport(b *artifact.Build) buildReport {
	report := buildReport{
		Source:   b.Source,
		Tools:    len(b.Tools.Tools),
		Levels:   map[policy.Level]int{},
		Products: len(b.Products),
	}
	for _, r := range b.Routes {
		if r.Tool == "" {
			report.Skipped = append(report.Skipped, skippedOperation{r.Method + " " + r.Path, r.Skipped})
		} else {
			report.Levels[r.Level]++
		}
	}
	return report
}

func (r buildReport) print(out io.Writer, dir string) error {
	var levels []string
	for level := policy.Read; level <= policy.Activate; level++ {
		if n := r.Levels[level]; n > 0 {
			levels = append(levels, fmt.Sprint(n, " ", level))
		}
	}

	title := cmp.Or(strings.TrimSpace(r.Source.Title+" "+r.Source.Version), "the document")
	report := []string{
		fmt.Sprintf("Built %s into %s", title, dir),
		fmt.Sprintf("  Tools     %d (%s)", r.Tools, strings.Join(levels, ", ")),
		fmt.Sprintf("  Products  %d", r.Products),
		fmt.Sprintf("  Skipped   %d", len(r.Skipped)),
	}
	for _, s := range r.Skipped {
		report = append(report, fmt.Sprintf("    %s: %s", s.Operation, s.Reason))
	}

	for _, line := range report {
		// A document's text must not drive the terminal.
		line = strings.Join(strings.FieldsFunc(line, unicode.IsControl), " ")
		if _, err := fmt.Fprintln(out, line); err != nil {
			return err
		}
	}
	return nil
}
