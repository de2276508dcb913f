package oauthsrv

import (
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
)

const maxListedGrants = 500

var accountPage = load[accountView]("account")

type accountView struct {
	Account, Proof string
	SharedAccount  string
	Grants         []Grant
	// Resource is the URL to give an app, if there is only one.
	Resource     string
	Disconnected bool
}

// serveAccount lets people see and disconnect their own clients.
func (s *Server) serveAccount(w http.ResponseWriter, r *http.Request) {
	v, ok := s.requireVisitor(w, r)
	if !ok {
		return
	}
	ctx, own := r.Context(), store.Filter{Issuer: s.cfg.Issuer, PersonID: v.person.ID}
	if id := r.PostForm.Get("disconnect"); id != "" && v.posted(r) {
		own.ID = id
		n, err := s.db.RevokeGrants(ctx, own)
		switch {
		case s.cfg.Store.applied(ctx, err) != nil:
			s.failPage(w, err)
		case n == 0:
			s.goTo(w, "/account")
		default:
			s.cfg.OnEvent("revoke", "ok")
			s.log.Info("disconnected a client", "grant", id, "who", v.caller.ID)
			s.goTo(w, "/account?disconnected")
		}
		return
	}
	grants, err := s.cfg.Store.grants(ctx, own, maxListedGrants)
	if err != nil {
		s.failPage(w, err)
		return
	}
	view := accountView{Account: label(v.person), Proof: v.proof(), Grants: grants, Disconnected: r.URL.Query().Has("disconnected")}
	view.SharedAccount = sharedAccount
	if e := s.soleEndpoint(); e != nil {
		view.Resource = s.resourceURL(e.Path)
	}
	accountPage.Render(w, s.site, http.StatusOK, view)
}
