package confirm

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddy-reach/caddy-reach/internal/plain"
	"github.com/caddy-reach/caddy-reach/internal/rawjson"
)

// ShownTool is the tool's name as a person can safely read it.
func (c call) ShownTool() string { return plain.Line(c.Tool) }

// ShownArguments is the arguments, indented, with nothing in them left unseen.
func (c call) ShownArguments() string {
	text, err := jsontext.AppendFormat(nil, c.Arguments, jsontext.WithIndent("  "))
	if err != nil || len(text) > 4*maxArguments { // deep nesting is mostly indent
		text = []byte(c.Arguments)
	}
	return plain.Lines(string(text))
}

// elicitation returns the params of the question for a client to put. It has no
// fields: the client's own accept and decline are the answer.
func (c call) elicitation() []byte {
	message := fmt.Sprintf("Allow this call? It has the level %s.\n\nTool: %s\nServer: %s\nArguments: %s", c.Level, c.ShownTool(), c.Endpoint, c.ShownArguments())
	return rawjson.Object(rawjson.M("message", rawjson.Quote(message)), rawjson.M("requestedSchema", []byte(`{"type":"object","properties":{}}`)))
}

func accepted(result []byte) bool { return rawjson.Text(result, "action") == "accept" }
