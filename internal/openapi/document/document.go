// Package document reads an OpenAPI 3 or Swagger 2.0 document into one tree in
// the shape of OpenAPI 3, with its references linked.
package document

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
)

// MaxSize is the most that a document may take, with the files that it refers to.
const MaxSize = 256 << 20

// ErrTooLarge reports a document past MaxSize.
var ErrTooLarge = fmt.Errorf("the document is over the limit of %d MiB", MaxSize>>20)

// Document is an API's description.
type Document struct {
	Root *tree.Node
	// Digest covers the document and the files that it refers to.
	Digest string
}

// Digest returns the digest of a document that refers to no file.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// ReadAll reads a document that is said to have that size, or -1.
func ReadAll(r io.Reader, size int64) ([]byte, error) {
	if size > MaxSize {
		return nil, ErrTooLarge
	}
	// Not a bytes.Buffer, whose doubling takes four times the document.
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	return data, err
}

// Load reads a document. file is its path, or "" if it has none, and so can refer to no other.
func Load(data []byte, file string) (*Document, error) {
	root, err := parse(data)
	if err != nil {
		return nil, err
	}
	swagger := root.Get("swagger") != nil
	switch version := root.Str("openapi") + root.Str("swagger"); {
	case version == "":
		return nil, errors.New("this is not an OpenAPI document: it has no `openapi` or `swagger` member")
	case swagger && !strings.HasPrefix(version, "2"), !swagger && !strings.HasPrefix(version, "3"):
		return nil, fmt.Errorf("version %.20s cannot be read: give OpenAPI 3 or Swagger 2.0", version)
	}
	digest, err := link(root, data, file, swagger)
	if err != nil {
		return nil, err
	}
	if swagger {
		root = fromSwagger(root)
	}
	return &Document{root, digest}, nil
}

// What YAML's aliases may make of a file, so that a small one cannot cost what the largest does.
const (
	aliasRoom   = 16 << 20
	aliasFactor = 50
)

func parse(data []byte) (*tree.Node, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	switch start := bytes.TrimSpace(data); {
	case bytes.HasPrefix(start, []byte("{")):
		return tree.ParseJSON(data)
	case bytes.HasPrefix(start, []byte("<")):
		return nil, errors.New("this is HTML or XML: give the JSON or YAML document itself, not a page that shows it")
	}
	return tree.ParseYAML(data, min(MaxSize, aliasRoom+aliasFactor*len(data)))
}

// maxHops ends a ring of references that only lead to each other.
const maxHops = 32

// Follow returns what n stands for: itself, or the end of its references, with
// the members that were written beside them.
func Follow(n *tree.Node) (*tree.Node, error) {
	for range maxHops {
		switch {
		case n.Get("$ref").Kind() != tree.String:
			return n, nil
		case n.Target == nil:
			return nil, Dangling(n)
		case n.Len() == 1:
			n = n.Target
			continue
		}
		merged := n.Target.Without()
		merged.Target = n.Target.Target
		for key, value := range n.Without("$ref").Members() {
			merged.Set(key, value)
		}
		n = merged
	}
	return nil, fmt.Errorf("the $ref %.200q leads round in a circle", n.Str("$ref"))
}

// Dangling is the error for a reference with no Target.
func Dangling(ref *tree.Node) error {
	return fmt.Errorf("the $ref %.200q leads nowhere", ref.Str("$ref"))
}

// IsMethod reports whether a member of a path item is an operation.
func IsMethod(key string) bool {
	switch strings.ToLower(key) {
	case "get", "put", "post", "delete", "options", "head", "patch", "trace", "query":
		return true
	}
	return false
}

// Parameters returns those of an operation after those of its path item that it
// does not override. References are kept as they are.
func Parameters(item, operation *tree.Node) (list []*tree.Node) {
	at := map[[2]string]int{}
	for _, from := range []*tree.Node{item, operation} {
		for _, written := range from.Get("parameters").Items() {
			p, err := Follow(written)
			key := [2]string{strings.ToLower(p.Str("in")), p.Str("name")}
			if key[0] == "header" {
				key[1] = strings.ToLower(key[1])
			}
			if i, again := at[key]; again && err == nil {
				list[i] = written
			} else {
				at[key], list = len(list), append(list, written)
			}
		}
	}
	return list
}
