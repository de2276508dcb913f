package caddymodule

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"golang.org/x/net/http/httpguts"

	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/wire"
)

// Headers are added to each request to an upstream, such as its own credential.
// {env.*} and {file.*} in a value are resolved once, and must not be empty.
// Other placeholders are resolved for each request.
type Headers map[string]string

func (hs *Headers) parseLine(d *caddyfile.Dispenser) error {
	var name, value string
	if !d.AllArgs(&name, &value) {
		return usage(d, `header Authorization "Bearer {env.TOKEN}"`)
	}
	if *hs == nil {
		*hs = Headers{}
	}
	if _, twice := (*hs)[http.CanonicalHeaderKey(name)]; twice {
		return d.Errf("header %s is set twice: keep one line", name)
	}
	(*hs)[http.CanonicalHeaderKey(name)] = value
	return located(d, checkHeaderName(name))
}

func checkHeaderName(name string) error {
	switch canonical := http.CanonicalHeaderKey(name); {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not a header name; write it with no colon", name)
	case strings.HasPrefix(canonical, "Mcp-"), canonical == "Content-Length", canonical == "Transfer-Encoding", canonical == "Accept-Encoding":
		return fmt.Errorf("header %s is the gate's to set", name)
	}
	return nil
}

// template is text with placeholders. What a placeholder yields is never read
// for placeholders again, so a secret may hold braces.
type template []piece

type piece struct {
	Text, Placeholder string
}

var placeholderPattern = regexp.MustCompile(`\{(env|file|system|time|http|mcp)\.[^{}]+\}`)

func newTemplate(text string) (template, error) {
	var t template
	at := 0
	for _, span := range placeholderPattern.FindAllStringIndex(text, -1) {
		t, at = append(t, piece{Text: text[at:span[0]]}), span[1]
		switch key := text[span[0]+1 : span[1]-1]; {
		case strings.HasPrefix(key, "env."), strings.HasPrefix(key, "file."):
			value, _ := caddy.NewReplacer().GetString(key)
			if value = strings.TrimSpace(strings.TrimPrefix(value, "\ufeff")); value == "" {
				return nil, fmt.Errorf("{%s} is empty or cannot be read", key)
			}
			t = append(t, piece{Text: value})
		default:
			t = append(t, piece{Placeholder: key})
		}
	}
	return append(t, piece{Text: text[at:]}), nil
}

var errRelativeFile = errors.New("{file.…} needs an absolute path, as in {file./run/secrets/token}")

// fixed returns the text, if it is the same for every request.
func (t template) fixed() (string, bool) {
	var b strings.Builder
	for _, p := range t {
		if p.Placeholder != "" {
			return "", false
		}
		b.WriteString(p.Text)
	}
	return b.String(), true
}

// resolveSetting resolves a value that cannot depend on a request.
func resolveSetting(text string) (string, error) {
	t, err := newTemplate(text)
	if err != nil {
		return "", err
	}
	value, ok := t.fixed()
	if !ok {
		return "", errors.New("only {env.*} and {file.*} placeholders can be used here")
	}
	return value, nil
}

func (t template) expand(ctx context.Context, req *upstream.Request) string {
	own := placeholders(req)
	repl, _ := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.Text)
		if p.Placeholder == "" {
			continue
		}
		value, ok := own(p.Placeholder)
		if !ok && repl != nil {
			value, _ = repl.Get(p.Placeholder)
		}
		text := caddy.ToString(value)
		if !httpguts.ValidHeaderFieldValue(text) {
			text = wire.EncodeHeader(text)
		}
		b.WriteString(text)
	}
	return b.String()
}

// headerSet is Headers with their secrets resolved.
type headerSet struct {
	Fixed   http.Header
	Varying map[string]template
}

func (hs Headers) resolve() (*headerSet, error) {
	set := &headerSet{http.Header{}, map[string]template{}}
	for name, text := range hs {
		if err := checkHeaderName(name); err != nil {
			return nil, err
		}
		t, err := newTemplate(text)
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", name, err)
		}
		switch value, fixed := t.fixed(); {
		case !fixed:
			set.Varying[http.CanonicalHeaderKey(name)] = t
		case value == "" || !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("header %s: its value is empty, or holds a line break or control character", name)
		default:
			set.Fixed[http.CanonicalHeaderKey(name)] = []string{value}
		}
	}
	return set, nil
}

// apply is a remote.HeaderFunc.
func (set *headerSet) apply(ctx context.Context, req *upstream.Request, h http.Header) {
	maps.Copy(h, set.Fixed)
	for name, t := range set.Varying {
		if value := t.expand(ctx, req); value != "" {
			h[name] = []string{value}
		} else {
			delete(h, name)
		}
	}
}
