// Package lock pins the definitions of tools in a file that people review.
package lock

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/platform/atomicfile"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/text/safetext"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

const formatVersion = 1

// Lock is the pinned tools of each endpoint. It goes by an endpoint's path and
// not its URL, so that one file serves a laptop, CI and production.
type Lock map[string]Tools

// Tools holds the definitions of each name. There are several where a server
// describes a tool differently to different clients.
type Tools map[string]Definitions

// Definitions are canonical JSON, by their digests.
type Definitions map[string][]byte

// document is the file. It holds no digests, so what is reviewed is all that is pinned.
type document struct {
	Version   float64                     `json:"version"`
	Endpoints map[string][]jsontext.Value `json:"endpoints"`
}

// Add pins a definition.
func (ts Tools) Add(definition []byte) error {
	name := rawjson.Text(definition, "name")
	switch {
	case !jsontext.Value(definition).IsValid():
		return errors.New(
			"its definition repeats a member or has broken Unicode, so clients would read it in different ways")
	case name == "":
		return errors.New("a tool has no name")
	case ts[name] == nil:
		ts[name] = Definitions{}
	}
	ts[name][toolsfilter.Digest(definition)] = rawjson.Canonical(definition)
	return nil
}

// Read reads a lock file.
func Read(path string) (Lock, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(data)
}

func parse(data []byte) (Lock, error) {
	var doc document
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	err := json.Unmarshal(data, &doc)
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case doc.Version > formatVersion:
		return nil, fmt.Errorf("its format is %v, and this build reads only %d", doc.Version, formatVersion)
	case syntax != nil:
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.ByteOffset], []byte("\n")), syntax.Err)
	case err != nil:
		return nil, err
	case doc.Version != formatVersion || doc.Endpoints == nil:
		return nil, errors.New(`it has no "version" and "endpoints"`)
	}
	l := Lock{}
	for path, definitions := range doc.Endpoints {
		l[path] = Tools{}
		for _, definition := range definitions {
			if err := l[path].Add(definition); err != nil {
				return nil, fmt.Errorf("endpoint %s: %w", path, err)
			}
		}
	}
	return l, nil
}

// marshal gives equal locks equal bytes, with nothing in them that a reviewer cannot see.
func (l Lock) marshal() ([]byte, error) {
	doc := document{Version: formatVersion, Endpoints: map[string][]jsontext.Value{}}
	for path, tools := range l {
		var all []jsontext.Value
		for _, name := range slices.Sorted(maps.Keys(tools)) {
			for _, definition := range tools[name].sorted() {
				all = append(all, nameFirst(definition))
			}
		}
		doc.Endpoints[path] = all
	}
	data, err := json.Marshal(doc, json.Deterministic(true), jsontext.WithIndent("  "))
	return []byte(safetext.Lines(string(data)) + "\n"), err
}

func (ds Definitions) sorted() [][]byte { return slices.SortedFunc(maps.Values(ds), bytes.Compare) }

func nameFirst(definition []byte) []byte {
	rank := func(m rawjson.Member) int { return -slices.Index([]string{"description", "title", "name"}, m.Name) }
	members := rawjson.Members(definition)
	slices.SortStableFunc(members, func(a, b rawjson.Member) int { return cmp.Compare(rank(a), rank(b)) })
	return rawjson.Object(members...)
}

// Write replaces the file in one step, so that a running gate never reads half of it.
func (l Lock) Write(path string) error {
	data, err := l.marshal()
	if err != nil {
		return err
	}
	mode := os.FileMode(0o644) // the server may run as another user
	if info, err := os.Stat(path); err == nil {
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	return atomicfile.Write(path, data, mode)
}
