package confirm

import (
	"cmp"
	_ "embed" // for the page
	"net/http"
	"slices"
	"time"

	"github.com/caddy-reach/caddy-reach/internal/page"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// Path is where people approve calls.
const Path = "/approve"

//go:embed approve.html
var approveHTML string

var approvePage = page.New[view](approveHTML, `
pre { margin: 0; padding: .75rem .9rem; border: 1px solid var(--line); border-radius: .6rem; background: var(--sunken);
	font: .85rem/1.45 ui-monospace, "SF Mono", Menlo, Consolas, monospace; white-space: pre-wrap; direction: ltr; unicode-bidi: bidi-override; }`)

type view struct {
	Account string
	// Call is the one to decide or just decided. With none, the page lists Waiting.
	Call               *call
	Approved, Declined bool
	Waiting            []call
	Minutes            int
}

// Page serves Path.
type Page struct {
	*Approvals
	Server *oauthsrv.Server
	// IsAdmin says who approves the calls of keys and of trusted issuers' tokens.
	IsAdmin func(*policy.Caller) bool
}

func (p Page) mayDecide(person *policy.Caller, c call) bool {
	return c.ByAdmin && p.IsAdmin(person) || !c.ByAdmin && c.Caller == person.ID
}

func (p Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	person, ok := p.Server.Person(w, r)
	if !ok {
		return
	}
	v := view{Account: cmp.Or(person.Email, person.ID), Minutes: int(lifetime.Minutes())}
	var problem *page.Problem
	if id := r.URL.Query().Get("call"); id != "" {
		problem = p.one(r, person, id, &v)
	} else if waiting, err := p.pending.List(r.Context(), p.pending.Total); err != nil {
		problem = unavailable(err)
	} else {
		v.Waiting = slices.DeleteFunc(waiting, func(c call) bool { return !p.mayDecide(person, c) })
	}
	if problem != nil {
		p.Server.Site().Fail(w, *problem)
		return
	}
	approvePage.Render(w, p.Server.Site(), http.StatusOK, v)
}

var gone = &page.Problem{
	Status: http.StatusNotFound, Title: "This call is no longer waiting",
	Advice: "It has been answered, or it has expired. If it should still be made, have the agent repeat it and open the new link.",
	Link:   Path, LinkText: "See what is waiting",
}

// one shows a call, or records the decision that was posted for it.
func (p Page) one(r *http.Request, person *policy.Caller, id string, v *view) *page.Problem {
	ctx := r.Context()
	c, found, err := p.pending.Get(ctx, id)
	decision := r.PostForm.Get("decision")
	switch {
	case err != nil:
		return unavailable(err)
	case !found:
		return gone
	case !p.mayDecide(person, c):
		who := map[bool]string{false: "the person whose agent made it", true: "an admin"}[c.ByAdmin]
		return &page.Problem{
			Status: http.StatusForbidden, Title: "This call is not yours to approve",
			Advice: "Only " + who + " can approve it, and you are signed in as " + v.Account + ".", Link: "/account", LinkText: "Change account",
		}
	case decision != "approve" && decision != "decline":
		v.Call = &c
		return nil
	}
	if _, found, err = p.pending.Take(ctx, id); found {
		err = p.answers.Put(ctx, id, c.Caller, answer{decision == "approve"}, time.Now().Add(lifetime))
	}
	if err != nil {
		return unavailable(err)
	} else if !found {
		return gone
	}
	p.log.Info("a call was answered", "decision", decision, "by", person.ID, "who", c.Caller, "tool", c.Tool, "endpoint", c.Endpoint)
	v.Call, v.Approved, v.Declined = &c, decision == "approve", decision == "decline"
	return nil
}

func unavailable(cause error) *page.Problem {
	return &page.Problem{Status: http.StatusServiceUnavailable, Title: "Approvals are unavailable", Advice: "The server cannot reach its database. Try again in a minute.", Cause: cause}
}
