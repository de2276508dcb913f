package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/protocol/wire"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/policy"
	"github.com/caddy-reach/caddy-reach/retrypolicy"
	"github.com/caddy-reach/caddy-reach/toolsfilter"
)

// undeclaredWait is how long a server that declares no prompts has to list some all the same.
const undeclaredWait = 2 * time.Second

// Survey is all that a server tells a model of itself, whether or not the gate would pass it on.
type Survey struct {
	Tools        []*toolsfilter.Tool
	Prompts      [][]byte
	Instructions string
}

// SurveyAs is [Gate.ListAs] with the prompts and instructions.
func (g *Gate) SurveyAs(ctx context.Context, caller *policy.Caller, version, capabilities string) (Survey, error) {
	c, err := g.connect(ctx, caller, version, capabilities)
	if err != nil {
		return Survey{}, err
	}
	defer c.close(ctx)
	listing, err := g.List(ctx, c.req)
	if err != nil {
		return Survey{}, err
	}

	if c.req.Modern() {
		c.description, err = g.ask(ctx, c.req, wire.Discover)
		if isOutage(err) {
			return Survey{}, g.publicError(c.req, err, 1)
		}
	}
	survey := Survey{Tools: listing.Tools(), Instructions: rawjson.Text(c.description, "instructions")}

	if rawjson.Get(c.description, "capabilities", "prompts") == nil {
		briefly, cancel := context.WithTimeout(ctx, undeclaredWait)
		defer cancel()
		once := *c.req
		once.SingleAttempt = true
		survey.Prompts, _ = g.listPrompts(briefly, &once) // most likely it has none
		return survey, nil
	}
	survey.Prompts, err = g.listPrompts(ctx, c.req)
	refusal, _ := errors.AsType[*wire.Error](err)
	if isOutage(err) || refusal != nil && refusal.Code == wire.CodeInternal {
		return Survey{}, g.publicError(c.req, err, 1)
	}
	return survey, nil
}

// isOutage reports whether a server failed to answer, and did not merely refuse.
func isOutage(err error) bool {
	refusal, refused := errors.AsType[*wire.Error](err)
	return err != nil && (!refused || refusal.Status >= http.StatusInternalServerError)
}

// listPrompts returns the definitions of the upstream's prompts, from every page.
func (g *Gate) listPrompts(ctx context.Context, req *upstream.Request) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, retrypolicy.Budget)
	defer cancel()
	var prompts [][]byte
	var cursor []byte
	size := 0
	for pages := 0; pages < wire.MaxPages && size <= wire.MaxList; pages++ {
		result, err := g.ask(ctx, req, wire.PromptsList, rawjson.M("cursor", cursor))
		if err != nil {
			return nil, err
		}
		size += len(result)
		prompts = append(prompts, rawjson.Elements(rawjson.Get(result, "prompts"))...)
		if rawjson.Text(result, "nextCursor") == "" {
			return prompts, nil
		}
		cursor = rawjson.Get(result, "nextCursor")
	}
	return nil, fmt.Errorf("its prompt list is over the limit of %d pages or %d MiB", wire.MaxPages, wire.MaxList>>20)
}

// ask sends a read request of the gate's own, and returns its result.
func (g *Gate) ask(
	ctx context.Context, req *upstream.Request, method string, params ...rawjson.Member,
) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, retrypolicy.Budget)
	defer cancel()
	var result []byte
	_, err := attempt(ctx, req, policy.Read, func() error {
		own, err := req.DeriveWithMeta(method, params...)
		if err != nil {
			return err
		}
		return upstream.RoundTrip(ctx, g.Upstream, own, nil, func(_ upstream.Head, response []byte) error {
			result = resultOf(req, response)
			return nil
		})
	})
	return result, err
}

// resultOf returns a copy of a response's result, with no secrets in it.
func resultOf(req *upstream.Request, response []byte) []byte {
	return bytes.Clone(rawjson.Get(req.Credential.ConfigSecrets.JSON(response), "result"))
}
