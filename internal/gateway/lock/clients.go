package lock

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/gateway/gate"
	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/policy"
)

// client is a kind of client, as a server can tell them apart.
type client struct{ version, capabilities string }

const capable = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{},` +
	`"tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},` +
	`"extensions":{"io.modelcontextprotocol/tasks":{},` +
	`"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

// Some servers offer more tools to a client that can do more, and some leave
// newer fields out for an older one.
var clients = []client{
	{wire.Modern, "{}"}, {wire.Modern, capable},
	{"2025-11-25", "{}"}, {"2025-11-25", capable},
	{"2025-06-18", capable}, {"2025-03-26", capable},
}

// SurveyForAllClients returns what the upstream shows the caller, through each kind of client that it serves.
func SurveyForAllClients(ctx context.Context, cfg gate.Config, caller *policy.Caller) ([]gate.Survey, error) {
	var all []gate.Survey
	var refused error
	for _, c := range clients {
		// A new gate remembers no other client's list.
		survey, err := gate.New(cfg).SurveyAs(ctx, caller, c.version, c.capabilities)
		refusal, _ := errors.AsType[*wire.Error](err)
		switch {
		case err == nil:
			all = append(all, survey)
		case refusal != nil && refusal.Status < http.StatusInternalServerError && refusal.Code != wire.CodeInternal:
			refused = err // it does not speak this revision
		default:
			return nil, fmt.Errorf("as a client of %s: %w", c.version, err) // half a lock would withhold good tools
		}
	}
	if all == nil {
		return nil, refused
	}
	return all, nil
}

// Pin returns the pins of all that the surveys found, and a sentence on each definition that cannot be pinned.
func Pin(surveys []gate.Survey) (s Server, problems []string) {
	s = NewServer()
	add := func(pinned Named, definition []byte) {
		if err := pinned.Add(definition); err != nil {
			problems = append(problems, fmt.Sprintf("%s stays withheld: %v.", rawjson.Text(definition, "name"), err))
		}
	}
	for _, survey := range surveys {
		for _, tool := range survey.Tools {
			if s.Tools[tool.Name][tool.Digest] == nil {
				add(s.Tools, tool.Raw)
			}
		}
		for _, prompt := range survey.Prompts {
			add(s.Guidance.Prompts, prompt)
		}
		s.Guidance.AddInstructions(survey.Instructions)
	}
	slices.Sort(problems)
	return s, slices.Compact(problems)
}
