package page

// SiteHolder lets a public type hand its Site to this module's other packages
// without showing it in its API. The type embeds SiteHolder under an unexported alias.
type SiteHolder struct{ site *Site }

// HoldSite returns a SiteHolder of site.
func HoldSite(site *Site) SiteHolder { return SiteHolder{site} }

func (h *SiteHolder) heldSite() *Site { return h.site }

// SiteOf returns the Site of a value that embeds a SiteHolder, such as an *oauthsrv.Server.
func SiteOf(holder interface{ heldSite() *Site }) *Site { return holder.heldSite() }
