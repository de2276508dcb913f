package caddymodule

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/dustin/go-humanize"

	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/internal/text/suggest"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

func init() {
	// Not a handler directive, since that would take a matcher.
	httpcaddyfile.RegisterDirective("mcp", func(helper httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
		h := new(Handler)
		if err := h.UnmarshalCaddyfile(helper.Dispenser); err != nil {
			return nil, err
		}
		return helper.NewRoute(nil, h), nil
	})
	// Any later, and a sibling handle block would run first and skip the gate.
	httpcaddyfile.RegisterDirectiveOrder("mcp", httpcaddyfile.Before, "invoke")
}

// lines maps the first word of each line that a block takes to its parser. The
// parser is called with the dispenser on that word.
type lines map[string]func(d *caddyfile.Dispenser) error

// and returns the lines of both.
func (l lines) and(more lines) lines {
	maps.Copy(l, more)
	return l
}

// parseBlock reads the block that follows, if there is one.
func (l lines) parseBlock(d *caddyfile.Dispenser, of string) error {
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		word := d.Val()
		parse := l[strings.ToLower(word)]
		if parse == nil {
			known := slices.Sorted(maps.Keys(l))
			if meant, ok := suggest.Closest(word, known); ok {
				return d.Errf("%s has no line %q: did you mean %s?", of, word, meant)
			}
			return d.Errf("%s has no line %q: it takes %s", of, word, strings.Join(known, ", "))
		}
		// A line gets only its own tokens, so what it leaves unread is an error here.
		line := d.NewFromNextSegment()
		for line.Next() {
			// By now Caddy has rewritten {file.name} into a placeholder of the request.
			if strings.Contains(line.Val(), "{http.request.uri.path.file.") {
				return line.WrapErr(errRelativeFile)
			}
		}
		line.Reset()
		line.Next()
		if err := parse(line); err != nil {
			return err
		}
		if line.Next() {
			return line.Errf("%s does not take %q here", word, line.Val())
		}
	}
	return nil
}

// source is the place of the current token, for errors found later.
func source(d *caddyfile.Dispenser) string { return fmt.Sprintf("%s:%d", d.File(), d.Line()) }

// usage is the error for a line with the wrong arguments.
func usage(d *caddyfile.Dispenser, form string) error { return d.Errf("write this line as `%s`", form) }

// located gives an error the place of the current token.
func located(d *caddyfile.Dispenser, err error) error {
	if err == nil {
		return nil
	}
	return d.WrapErr(err)
}

// UnmarshalCaddyfile reads the directive:
//
//	mcp <public-url> {
//		<sign-in lines>
//		admin <who>...
//		origins <hostname>...
//		public <path>...
//		max_body <size>
//		endpoint <path> [<alias>...] {
//			<upstream and policy lines>
//		}
//		<upstream and policy lines>
//	}
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	args := d.RemainingArgs()
	switch {
	case len(args) > 0 && args[0] != "" && strings.ContainsAny(args[0][:1], "/@*"):
		return d.Err("mcp takes no matcher, since it guards its whole site: write `mcp <public-url>`, and choose paths with `endpoint`")
	case len(args) != 1:
		return usage(d, "mcp https://mcp.example.com")
	}
	h.PublicURL, h.source = args[0], source(d)+": "
	checkedURL := h.PublicURL
	if strings.Contains(checkedURL, "{") {
		checkedURL = "http://localhost" // resolved at provision
	}
	if _, err := oauthsrv.CanonicalIssuer(checkedURL); err != nil {
		return d.WrapErr(err)
	}
	block := lines{
		"origins":  listLine(&h.Origins, "origins <hostname>...", ingress.ParseOrigins),
		"public":   listLine(&h.Public, "public <path>...", ingress.ParsePublic),
		"admin":    h.parseAdmin,
		"max_body": h.parseMaxBody,
		"endpoint": h.parseEndpoint,
	}.and(h.Serving.lines()).and(h.SignIn.lines())
	if err := block.parseBlock(d, "mcp"); err != nil {
		return err
	}
	if err := h.checkCaddyfile(d); err != nil {
		return err
	}
	_, err := h.newSite(checkedURL, standIn)
	return err
}

// listLine parses a line whose arguments add to a list.
func listLine[T any](list *[]string, form string, check func([]string) (T, error)) func(*caddyfile.Dispenser) error {
	return func(d *caddyfile.Dispenser) error {
		args := d.RemainingArgs()
		if len(args) == 0 {
			return usage(d, form)
		}
		*list = append(*list, args...)
		_, err := check(args)
		return located(d, err)
	}
}

func (h *Handler) parseAdmin(d *caddyfile.Dispenser) error {
	h.Admins, h.adminSource = append(h.Admins, d.RemainingArgs()...), source(d)+": "
	return nil
}

func (h *Handler) parseMaxBody(d *caddyfile.Dispenser) error {
	size, err := humanize.ParseBytes(strings.Join(d.RemainingArgs(), ""))
	if err != nil || size == 0 || size > math.MaxInt64 {
		return usage(d, "max_body 16MiB")
	}
	h.MaxBody = int64(size)
	return nil
}

func (h *Handler) parseEndpoint(d *caddyfile.Dispenser) error {
	paths := d.RemainingArgs()
	if len(paths) == 0 {
		return usage(d, "endpoint <path> [<alias>...]")
	}
	ep := Endpoint{Path: paths[0], Aliases: paths[1:], source: source(d) + ": "}
	err := ep.lines().parseBlock(d, "endpoint")
	h.Endpoints = append(h.Endpoints, ep)
	return err
}

var _ caddyfile.Unmarshaler = (*Handler)(nil)
