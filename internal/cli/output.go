package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
)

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

// printRows prints a list as a table, or as JSON if the command was given --json.
func printRows[T any](cmd *cobra.Command, list []T, heading []string, cells func(T) []string) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return printJSON(cmd.OutOrStdout(), list)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(heading, "\t"))
	for _, item := range list {
		fmt.Fprintln(table, strings.Join(cells(item), "\t"))
	}
	return table.Flush()
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// wantsColor follows no-color.org.
func wantsColor(out io.Writer) bool {
	return isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
