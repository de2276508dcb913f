package caddymodule

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-reach/caddy-reach/internal/text/suggest"
)

var errRelativeFile = errors.New("{file.…} needs an absolute path, as in {file./run/secrets/token}")

// misplaced says what is wrong with a line in a block that does not take it.
var misplaced = map[string]error{
	"server": errNestedServer,
	"prefix": errors.New("`prefix` is one server's: move it into a `server <name>` block"),
}

// lineParser reads one line. It is called with the dispenser on the line's first word.
type lineParser = func(d *caddyfile.Dispenser) error

// lines has the parser of each line that a block takes, by the line's first word.
type lines map[string]lineParser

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
			if err := misplaced[strings.ToLower(word)]; err != nil {
				return d.WrapErr(err)
			}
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

// listLine parses a line whose arguments add to a list.
func listLine[T any](list *[]string, form string, check func([]string) (T, error)) lineParser {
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

// valueLine parses a line that sets one value, once.
func valueLine(value *string, form string) lineParser {
	return func(d *caddyfile.Dispenser) error {
		if *value != "" {
			return d.Errf("%s is given twice: keep one line", d.Val())
		}
		if !d.AllArgs(value) || *value == "" {
			return d.Errf("write this line as `%s`, with one value that is not empty; "+
				"put quotes around a value with spaces", form)
		}
		return nil
	}
}

// wordsLine parses a line whose arguments add to a list, and must not be empty.
func wordsLine(list *[]string, form string) lineParser {
	return func(d *caddyfile.Dispenser) error {
		args := d.RemainingArgs()
		if len(args) == 0 || slices.Contains(args, "") {
			return d.Errf("this line is blank, perhaps for a variable that is not set: write it as `%s`", form)
		}
		*list = append(*list, args...)
		return nil
	}
}

// readSwitch reads the one argument of a line that takes on or off.
func readSwitch(d *caddyfile.Dispenser) (on, ok bool) {
	args := d.RemainingArgs()
	if len(args) != 1 {
		return false, false
	}
	on = strings.EqualFold(args[0], "on")
	return on, on || strings.EqualFold(args[0], "off")
}

func switchLine(setting **bool) lineParser {
	return func(d *caddyfile.Dispenser) error {
		name := d.Val()
		on, ok := readSwitch(d)
		if !ok {
			return usage(d, name+" off")
		}
		*setting = &on
		return nil
	}
}

func lifetimeLine(lifetime *caddy.Duration) lineParser {
	return func(d *caddyfile.Dispenser) error {
		name := d.Val()
		value, err := caddy.ParseDuration(strings.Join(d.RemainingArgs(), ""))
		if err != nil || value <= 0 {
			return d.Errf("%s takes a positive duration, such as 90d or 12h", name)
		}
		*lifetime = caddy.Duration(value)
		return nil
	}
}
