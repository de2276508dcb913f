package gate

import (
	"context"
	"hash/maphash"
	"net/http"
	"slices"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
)

// GuidancePins is the prompts and instructions that an operator has reviewed. They
// reach a model as the descriptions of tools do. It may change between calls.
type GuidancePins interface {
	// PinsGuidance reports whether anything can be withheld.
	PinsGuidance() bool
	// CheckPrompt returns "" if a definition is pinned, and else says why not, in whole sentences.
	CheckPrompt(definition []byte) string
	// HasInstructions reports whether a text is pinned.
	HasInstructions(text string) bool
}

var warningSeed = maphash.MakeSeed()

func (g *Gate) pinsGuidance() bool { return g.Pins != nil && g.Pins.PinsGuidance() }

// ShowsPrompt reports whether the lock, if there is one, now lets a prompt's definition through.
func (g *Gate) ShowsPrompt(definition []byte) bool {
	return !g.pinsGuidance() || g.Pins.CheckPrompt(definition) == ""
}

// ShowsInstructions reports whether the lock, if there is one, now lets the server's instructions through.
func (g *Gate) ShowsInstructions(text string) bool {
	return !g.pinsGuidance() || g.Pins.HasInstructions(text)
}

func asksForGuidance(method string) bool {
	return method == wire.Initialize || method == wire.Discover || method == wire.PromptsList
}

// admitPrompt lets prompts/get through if the server now lists that prompt as it is pinned.
func (g *Gate) admitPrompt(ctx context.Context, rec *Record) error {
	req := rec.Request
	name := req.Message.Name
	prompts, err := g.listPrompts(ctx, req)
	if err != nil {
		rec.Reason = NoList
		return withWait(g.publicError(req, err, 1), err)
	}
	prompts = slices.DeleteFunc(prompts, func(prompt []byte) bool { return rawjson.Text(prompt, "name") != name })
	if len(prompts) == 0 {
		rec.Reason = UnknownPrompt
		return wire.Errorf(http.StatusOK, wire.CodeInvalidParams, "Unknown prompt: %.200q.%s", name, nothingSent)
	}
	for _, prompt := range prompts {
		if why := g.Pins.CheckPrompt(prompt); why != "" {
			rec.Reason = Unpinned
			return req.Refusal("Refused. The prompt " + name + " is withheld. " + why + nothingSent)
		}
	}
	return nil
}

// withoutUnpinned returns a response without the prompts and instructions that are
// not pinned. It goes by what the result holds, since any stream can carry the
// answer to any request. It builds the message anew, so nothing unread stays in it.
func (r *relay) withoutUnpinned(response []byte) []byte {
	members := rawjson.Members(response)
	for i, m := range members {
		if rawjson.Resembles([]byte(m.Name), "result") {
			members[i].Value = r.pinnedResult(m.Value)
		}
	}
	return rawjson.Object(members...)
}

func (r *relay) pinnedResult(result []byte) []byte {
	members := rawjson.Members(result)
	for i, m := range members {
		switch {
		case rawjson.Resembles([]byte(m.Name), "prompts"):
			members[i].Value = rawjson.Array(slices.DeleteFunc(rawjson.Elements(m.Value), r.withholdsPrompt)...)
		case rawjson.Resembles([]byte(m.Name), "instructions") && r.withholdsInstructions(m.Value):
			members[i].Value = nil
		}
	}
	return rawjson.Object(members...)
}

func (r *relay) withholdsPrompt(definition []byte) bool {
	definition = r.req.Credential.ConfigSecrets.JSON(definition) // as it is in the lock file
	why := r.gate.Pins.CheckPrompt(definition)
	if why != "" && r.gate.warned.isNew(maphash.Bytes(warningSeed, definition)) {
		r.gate.Logger.Warn("a prompt is withheld by the lock", "prompt", rawjson.Text(definition, "name"), "why", why)
	}
	return why != ""
}

func (r *relay) withholdsInstructions(value []byte) bool {
	text, isText := rawjson.String(r.req.Credential.ConfigSecrets.JSON(value))
	if !isText {
		return true
	}
	withheld := !r.gate.Pins.HasInstructions(text)
	if withheld && r.gate.warned.isNew(maphash.String(warningSeed, text)) {
		r.gate.Logger.Warn("the server's instructions are withheld by the lock")
	}
	return withheld
}
