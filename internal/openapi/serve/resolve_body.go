package serve

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/openapi/encode"
	"github.com/caddy-reach/caddy-reach/internal/openapi/tree"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// bodyArgs reads a payload that is already encoded back into its fields, so that
// the schema and the operator's rules see what the API will.
func (t *tool) bodyArgs(args *tree.Node, r Request) error {
	body, err := parseOptional(r.Body)
	switch {
	case err != nil || body == nil:
		return err
	case t.Body == nil && body.Len() == 0 && body.Text == "":
		return nil
	case t.Body == nil:
		return errors.New("it takes no body")
	case r.RawBody && body.Kind() != tree.String:
		return errors.New("with rawBody, body must be a string")
	}
	if err := t.chooseMediaType(args, upstream.MediaType(r.ContentType)); err != nil {
		return err
	}

	encoding := t.Body.Encoding
	switch {
	case body.Kind() != tree.String:
	case encoding == artifact.Binary:
		body = tree.Str(base64.StdEncoding.EncodeToString([]byte(body.Text)))
	case encoding == artifact.JSON && r.RawBody:
		body, err = tree.ParseJSON([]byte(body.Text))
	case encoding == artifact.JSON && structured[t.Body.Type] != tree.Absent:
		body = typed(body, "object", "")
	case encoding == artifact.Form:
		body, err = readForm(t.Body, body.Text)
	case encoding == artifact.Multipart:
		body, err = readParts(t.Body, body.Text, r.ContentType)
	}
	args.Set(artifact.BodyArg, body)
	if err != nil {
		return fmt.Errorf("the body cannot be read as %s: %w", t.Body.MediaTypes[0], err)
	}
	return nil
}

// chooseMediaType finds the given media type among the operation's, and names it in args unless it is the default.
func (t *tool) chooseMediaType(args *tree.Node, given string) error {
	if given == "" {
		return nil
	}
	i := slices.IndexFunc(t.Body.MediaTypes, func(offered string) bool {
		family, wildcard := strings.CutSuffix(upstream.MediaType(offered), "*")
		if wildcard {
			return family == "*/" || strings.HasPrefix(given, family)
		}
		return given == family
	})
	if i > 0 {
		args.Set(t.Body.TypeArg, tree.Str(t.Body.MediaTypes[i]))
	}
	plainJSON := t.Body.Encoding == artifact.JSON && given == "application/json"
	if i < 0 && !plainJSON {
		return fmt.Errorf("it takes a body of type %s, and not %.100s", strings.Join(t.Body.MediaTypes, " or "), given)
	}
	return nil
}

// addField adds one value of a form, whose fields may repeat.
func addField(form *tree.Node, field artifact.Param, value *tree.Node) {
	if !field.File && value.Kind() == tree.String {
		value = fromText(field, value)
	}
	elements := func(n *tree.Node) []*tree.Node {
		if n.Kind() == tree.Array {
			return n.Items()
		}
		return []*tree.Node{n}
	}

	earlier := form.Get(field.Name)
	switch {
	case earlier.Kind() == tree.Array:
		for _, element := range elements(value) {
			earlier.Add(element)
		}
	case earlier != nil:
		form.Set(field.Name, tree.List(append(elements(earlier), elements(value)...)...))
	case field.Type == "array":
		form.Set(field.Name, tree.List(elements(value)...))
	default:
		form.Set(field.Name, value)
	}
}

func readForm(body *artifact.Body, text string) (*tree.Node, error) {
	values, err := url.ParseQuery(text)
	form := tree.Map()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			addField(form, encode.Field(body, name), tree.Str(value))
		}
	}
	return form, err
}

func readParts(body *artifact.Body, text, contentType string) (*tree.Node, error) {
	_, params, _ := mime.ParseMediaType(contentType)
	form := tree.Map()
	parts := multipart.NewReader(strings.NewReader(text), params["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a body that ends too soon
			return form, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		field := encode.Field(body, part.FormName())
		value := tree.Str(string(data))
		if field.File {
			value = tree.Map().
				Set("text", value).
				Set("filename", tree.Str(part.FileName())).
				Set("content_type", tree.Str(part.Header.Get("Content-Type")))
		}
		addField(form, field, value)
	}
}
