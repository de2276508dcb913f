package oauthsrv

import (
	"net/http"

	"github.com/caddy-reach/caddy-reach/internal/platform/store"
)

const maxListedGrants = 500

var accountPage = loadPage[accountView]("account")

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
	own := store.Filter{Issuer: s.cfg.Issuer, PersonID: v.person.ID}
	if id := r.PostForm.Get("disconnect"); id != "" && v.hasCSRFToken(r) {
		own.ID = id
		s.disconnect(w, r, v, own)
		return
	}

	grants, err := s.cfg.Store.grants(r.Context(), own, maxListedGrants)
	if err != nil {
		s.failPage(w, err)
		return
	}
	view := accountView{
		Account:       accountLabel(v.person),
		Proof:         v.csrfToken(),
		SharedAccount: sharedAccount,
		Grants:        grants,
		Disconnected:  r.URL.Query().Has("disconnected"),
	}
	if e := s.soleEndpoint(); e != nil {
		view.Resource = s.resourceURL(e.Path)
	}
	accountPage.Render(w, s.site, http.StatusOK, view)
}

// disconnect revokes one of the visitor's own grants.
func (s *Server) disconnect(w http.ResponseWriter, r *http.Request, v *visitor, grant store.Filter) {
	revoked, err := s.db.RevokeGrants(r.Context(), grant)
	err = s.cfg.Store.afterWrite(r.Context(), err)
	if err != nil {
		s.failPage(w, err)
		return
	}
	if revoked == 0 {
		s.goTo(w, "/account")
		return
	}
	s.cfg.OnEvent("revoke", "ok")
	s.log.Info("disconnected a client", "grant", grant.ID, "who", v.caller.ID)
	s.goTo(w, "/account?disconnected")
}
