package caddymodule

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/spf13/cobra"

	"github.com/caddy-reach/caddy-reach/internal/admin/toolreport"
	"github.com/caddy-reach/caddy-reach/internal/cli/scaffold"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/policy"
)

func init() { subcommands = append(subcommands, initCommand) }

type initFlags struct {
	target
	offline
	url string
}

func initCommand() *cobra.Command {
	var f initFlags
	cmd := &cobra.Command{
		Use: "init [--url URL] (--to URL | -- COMMAND [ARG...] | --openapi SPEC)", Short: "Drafts a Caddyfile from a server's tools",
		Long: `Lists an MCP server's tools and prints a commented Caddyfile, with groups.
Levels that are guessed from a tool's name are commented out, for you to confirm.`,
		Example: "  caddy mcp init --to http://localhost:3000/mcp > Caddyfile",
	}
	f.addTo(cmd)
	f.run(cmd, f.draft)
	cmd.Flags().StringVar(&f.url, "url", servedURL, "Public URL of the site, such as https://mcp.example.com")
	return cmd
}

func (f *initFlags) draft(cmd *cobra.Command, args []string) error {
	module, err := f.module(args)
	if err != nil {
		return err
	}
	h := &Handler{PublicURL: f.url, Serving: Serving{UpstreamRaw: upstreamJSON(module)}}
	h.site, err = h.check()
	if err != nil {
		return fmt.Errorf("--url: %w", err)
	}
	tools, err := f.tools(configured{Handler: h}, h.site.endpoints[0], &policy.Caller{ID: toolreport.Anyone}, listOnce)
	if err != nil {
		return err
	}
	lines, literal := upstreamLines(module)
	if !readsAs(lines, h.UpstreamRaw) {
		return errors.New("a Caddyfile would read this upstream differently: write a variable as {env.NAME}, and pass text with mixed quotes in one")
	}
	if literal != nil {
		cmd.PrintErrf("The draft holds the value of %s. If that is a secret, write it as {env.NAME} before you share the file.\n", strings.Join(literal, ", "))
	}
	public, _ := url.Parse(h.site.url)
	_, err = io.WriteString(cmd.OutOrStdout(), scaffold.Caddyfile(public, lines, tools))
	return err
}

// upstreamLines writes an upstream as a Caddyfile has it, and names the settings that are given in the clear.
func upstreamLines(module caddy.Module) (lines, literal []string) {
	var words, block []string
	var settings map[string]string
	setting := "header"
	switch u := module.(type) {
	case *HTTPUpstream:
		words, settings = []string{u.URL}, u.Headers
	case *SSEUpstream:
		words, settings = []string{"sse", u.URL}, u.Headers
	case *ExecUpstream:
		words, settings, setting = append([]string{"exec"}, u.Command...), u.Env, "env"
	case *OpenAPIUpstream:
		words, settings = []string{"openapi", u.Source}, u.Headers
		if u.BaseURL != "" {
			block = append(block, "\tbase_url "+scaffold.Quote(u.BaseURL))
		}
	}
	lines = []string{"upstream"}
	for _, word := range words {
		lines[0] += " " + scaffold.Quote(word)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		block = append(block, fmt.Sprintf("\t%s %s %s", setting, scaffold.Quote(name), scaffold.Quote(settings[name])))
		if !placeholder.In(settings[name]) {
			literal = append(literal, name)
		}
	}
	if block != nil {
		lines[0] += " {"
		lines = slices.Concat(lines, block, []string{"}"})
	}
	return lines, literal
}

// readsAs reports whether Caddy reads the lines as that upstream.
func readsAs(lines []string, want []byte) bool {
	blocks, err := caddyfile.Parse("draft", []byte(":80 {\n"+strings.Join(lines, "\n")+"\n}"))
	if err != nil || len(blocks) != 1 || len(blocks[0].Segments) != 1 {
		return false
	}
	var s Serving
	d := caddyfile.NewDispenser(blocks[0].Segments[0])
	return d.Next() && s.parseUpstream(d) == nil && bytes.Equal(rawjson.Set(s.UpstreamRaw, rawjson.M("line", nil)), want)
}
