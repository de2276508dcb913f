package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/caddymodule"
	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/cli/scaffold"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/policy"
)

type initFlags struct {
	targetFlags
	offline
	url string
}

func initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use:   "init [--url URL] (--to URL | -- COMMAND [ARG...] | --openapi SPEC)",
		Short: "Drafts a Caddyfile from a server's tools",
		Long: `Lists an MCP server's tools and prints a commented Caddyfile, with groups.
Levels that are guessed from a tool's name are commented out, for you to confirm.`,
		Example: "  caddy mcp init --to http://localhost:3000/mcp > Caddyfile",
	}
	f.addTo(cmd)
	f.setBody(cmd, f.run)
	cmd.Flags().StringVar(&f.url, "url", defaultServeURL, "Public URL of the site, such as https://mcp.example.com")
	return cmd
}

func (f *initFlags) run(cmd *cobra.Command, args []string) error {
	t, err := f.target(args)
	if err != nil {
		return err
	}
	h := &caddymodule.Handler{PublicURL: f.url}
	h.SetUpstream(t.module)
	s, err := checkSite(h)
	if err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	tools, err := f.listTools(s, s.Servers()[0], &policy.Caller{ID: toolreport.Anyone}, listOnce)
	if err != nil {
		return err
	}

	lines := t.caddyfileLines()
	if !readsAs(lines, h.UpstreamRaw) {
		return errors.New("a Caddyfile would read this upstream differently: " +
			"write a variable as {env.NAME}, and pass text with mixed quotes in one")
	}
	if names := t.literalSettings(); names != nil {
		cmd.PrintErrf(
			"The draft holds the value of %s. If that is a secret, write it as {env.NAME} before you share the file.\n",
			strings.Join(names, ", "),
		)
	}
	publicURL, _ := url.Parse(s.URL) // it has been checked
	_, err = io.WriteString(cmd.OutOrStdout(), scaffold.Caddyfile(publicURL, lines, tools))
	return err
}

// caddyfileLines returns the upstream as a Caddyfile has it.
func (t target) caddyfileLines() []string {
	first := "upstream"
	for _, word := range t.words {
		first += " " + scaffold.Quote(word)
	}

	var block []string
	if t.baseURL != "" {
		block = append(block, "\tbase_url "+scaffold.Quote(t.baseURL))
	}
	for _, name := range slices.Sorted(maps.Keys(t.settings)) {
		line := fmt.Sprintf("\t%s %s %s", t.settingWord, scaffold.Quote(name), scaffold.Quote(t.settings[name]))
		block = append(block, line)
	}

	if block == nil {
		return []string{first}
	}
	return slices.Concat([]string{first + " {"}, block, []string{"}"})
}

// literalSettings names the settings whose values are given as they are, with no placeholder.
func (t target) literalSettings() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(t.settings)) {
		if !placeholder.In(t.settings[name]) {
			names = append(names, name)
		}
	}
	return names
}

// readsAs reports whether Caddy reads the lines as the upstream with that JSON.
func readsAs(lines []string, want []byte) bool {
	blocks, err := caddyfile.Parse("draft", []byte(":80 {\n"+strings.Join(lines, "\n")+"\n}"))
	if err != nil || len(blocks) != 1 || len(blocks[0].Segments) != 1 {
		return false
	}
	d := caddyfile.NewDispenser(blocks[0].Segments[0])
	d.Next()
	var read caddymodule.Serving
	if read.ParseUpstream(d) != nil {
		return false
	}
	withoutLineNumber := rawjson.Set(read.UpstreamRaw, rawjson.M("line", nil))
	return bytes.Equal(withoutLineNumber, want)
}
