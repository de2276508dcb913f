// Package artifact is the format of the three files that a build writes.
package artifact

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// Format is the version of the files. It rises when an older reader would misread them.
const Format = 1

// The names of the files.
const (
	ToolsFile    = "mcp-tools.json"
	SpecFile     = "spec.json"
	ProductsFile = "products.json"
)

// Files is one build, as it is stored.
type Files struct{ Tools, Spec, Products []byte }

type file struct {
	name string
	data *[]byte
}

func (f *Files) each() []file {
	return []file{{ToolsFile, &f.Tools}, {SpecFile, &f.Spec}, {ProductsFile, &f.Products}}
}

// Equal reports whether two builds have the same bytes.
func (f *Files) Equal(other *Files) bool {
	return bytes.Equal(f.Tools, other.Tools) &&
		bytes.Equal(f.Spec, other.Spec) &&
		bytes.Equal(f.Products, other.Products)
}

// Header starts each file.
type Header struct {
	Format int    `json:"format"`
	Source Source `json:"source"`
}

// Source identifies the document that was built.
type Source struct {
	Title   string `json:"title"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
}

// Tools is the content of mcp-tools.json.
type Tools struct {
	Header
	// OutputSchemas is true if each tool that can have an outputSchema was given one.
	OutputSchemas bool `json:"output_schemas,omitzero"`
	// Tools are the definitions, in the form that tools/list returns.
	Tools []jsontext.Value `json:"tools"`
	// Routes has each tool's route in the same order, mixed with the routes of skipped operations.
	Routes []*Route `json:"routes"`
}

// Products is the content of products.json.
type Products struct {
	Header
	// Products is sorted by number of operations, largest first.
	Products []Product `json:"products"`
}

// Product is a group of operations. It is named after their tag or, if they have none, the start of their path.
type Product struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Operations  int    `json:"operations"`
}

// Build is a set of files that have been read and found to belong together.
type Build struct {
	Files *Files
	Tools
	Products []Product
}

// Open reads a build. It checks only that spec.json is valid JSON; [ReadSpec] indexes it.
func Open(files *Files) (*Build, error) {
	if err := files.checkHeaders(); err != nil {
		return nil, err
	}

	b := &Build{Files: files}
	var products Products
	if err := json.Unmarshal(files.Products, &products); err != nil {
		return nil, damaged(ProductsFile, err)
	}
	b.Products = products.Products

	if err := rawjson.Read(files.Spec, skipValue); err != nil {
		return nil, damaged(SpecFile, err)
	}

	if err := json.Unmarshal(files.Tools, &b.Tools); err != nil {
		return nil, damaged(ToolsFile, err)
	}
	if err := b.attachDefinitions(); err != nil {
		return nil, damaged(ToolsFile, err)
	}
	return b, nil
}

// checkHeaders checks that all the files have this program's format and come from one document.
func (f *Files) checkHeaders() error {
	var first Source
	for i, file := range f.each() {
		var h Header
		formatErr := json.Unmarshal(rawjson.Get(*file.data, "format"), &h.Format)
		sourceErr := json.Unmarshal(rawjson.Get(*file.data, "source"), &h.Source)
		if formatErr != nil || sourceErr != nil {
			return fmt.Errorf("%s is not a file that `caddy mcp build` wrote", file.name)
		}
		if h.Format != Format {
			return fmt.Errorf("%s has format %d, and this program reads format %d: build it again with this program",
				file.name, h.Format, Format)
		}
		if i == 0 {
			first = h.Source
		}
		if h.Source != first {
			return fmt.Errorf("%s and %s come from different documents: build them again", ToolsFile, file.name)
		}
	}
	return nil
}

func skipValue(r *rawjson.Reader) error {
	_, err := r.Value()
	return err
}

func damaged(name string, cause error) error {
	return fmt.Errorf("%s is damaged (%w): build it again", name, cause)
}

// attachDefinitions gives each route its tool's definition.
func (b *Build) attachDefinitions() error {
	rest := b.Tools.Tools
	seen := map[string]bool{}
	for _, r := range b.Routes {
		switch {
		case r == nil:
			return fmt.Errorf("a route after %d tools is null", len(seen))
		case r.Tool == "":
			continue
		case len(rest) == 0 || rawjson.Text(rest[0], "name") != r.Tool || seen[r.Tool]:
			return fmt.Errorf("the route of %s has no tool of its own", r.Tool)
		}
		r.Definition = rest[0]
		rest = rest[1:]
		seen[r.Tool] = true
	}
	if len(rest) > 0 {
		return fmt.Errorf("the tool %s has no route", rawjson.Text(rest[0], "name"))
	}
	return nil
}
