package caddymodule

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

func (s *SignIn) hasIssuers() bool { return len(s.Providers)+len(s.TrustedIssuers) > 0 }

func (s *SignIn) hasOwner() bool { return s.Owner != nil || !s.Off && !s.hasIssuers() }

// check finds settings that contradict each other, or would do nothing.
func (s *SignIn) check(resolve resolver) error {
	switch {
	case s.Off && (s.Owner != nil || s.hasIssuers() || s.Allow != nil || s.Clients != nil || s.StepUp):
		return errors.New("`sign_in off` lets everybody through to the ceiling, so it goes with no other sign_in, trust_issuer, allow, client or step_up line")
	case s.Allow != nil && !s.hasIssuers():
		return errors.New("allow lists the people of a provider or trusted issuer, and there is none: add a sign_in or trust_issuer line, or drop allow")
	}
	names, err := s.issuerNames()
	if err != nil {
		return err
	}
	allow, err := resolve.all(s.Allow)
	if err == nil {
		_, err = oauthsrv.ParseAllow(allow, names)
	}
	return err
}

// issuerNames works while a Caddyfile is adapted, when a placeholder may have no value yet.
func (s *SignIn) issuerNames() ([]string, error) {
	unknown := map[string]string{}
	resolve := func(text string) string {
		if value, err := resolveSetting(text); err == nil {
			return value
		}
		if unknown[text] == "" {
			unknown[text] = fmt.Sprintf("https://issuer-%d.invalid", len(unknown)+1)
		}
		return unknown[text]
	}
	var providers []oauthsrv.Provider
	var trusted []oauthsrv.TrustedIssuer
	for _, p := range s.Providers {
		providers = append(providers, oauthsrv.Provider{Issuer: resolve(p.Issuer), Name: p.Name})
	}
	for _, t := range s.TrustedIssuers {
		trusted = append(trusted, oauthsrv.TrustedIssuer{Issuer: resolve(t.Issuer), Name: t.Name})
	}
	return oauthsrv.IssuerNames(providers, trusted)
}

// issuers names the providers, for the lists of callers in the policy.
func (s *SignIn) issuers() []string {
	names, _ := s.issuerNames() // check reports this
	return names
}

// settings resolves placeholders, and keeps the errors.
type settings struct{ err error }

func (r *settings) get(what, text string) string {
	value, err := resolveSetting(text)
	if err != nil {
		r.err = errors.Join(r.err, fmt.Errorf("%s: %w", what, err))
	}
	return value
}

// config returns the server's config, but for what only a running handler has.
func (s *SignIn) config() (cfg oauthsrv.Config, err error) {
	var r settings
	cfg = oauthsrv.Config{
		StepUp: s.StepUp, Name: r.get("consent name", s.Consent.Name), Description: r.get("consent description", s.Consent.Description),
		HideIssSupport: s.AdvertiseIss != nil && !*s.AdvertiseIss, HideDocumentSupport: s.AdvertiseCIMD != nil && !*s.AdvertiseCIMD,
		RefreshTokenTTL: time.Duration(s.RefreshTokenTTL), ClientRegistrationTTL: time.Duration(s.ClientRegistrationTTL),
	}
	if s.Owner != nil {
		cfg.OwnerPassphrase = r.get("the owner's passphrase", s.Owner.Passphrase)
	}
	for _, p := range s.Providers {
		cfg.Providers = append(cfg.Providers, oauthsrv.Provider{
			Issuer: r.get("a provider's issuer", p.Issuer), Name: p.Name, Scopes: p.Scopes, GroupsClaim: p.GroupsClaim,
			ClientID: r.get("the client id for "+p.Issuer, p.ClientID), Secret: r.get("the secret for "+p.Issuer, p.Secret),
		})
	}
	for _, t := range s.TrustedIssuers {
		cfg.TrustedIssuers = append(cfg.TrustedIssuers, oauthsrv.TrustedIssuer{
			Issuer: r.get("trust_issuer", t.Issuer), Audience: r.get("the audience for "+t.Issuer, t.Audience), Name: t.Name,
		})
	}
	for _, c := range s.Clients {
		cfg.Clients = append(cfg.Clients, oauthsrv.Client{
			ID: r.get("a client's id", c.ID), RedirectURIs: c.RedirectURIs, Secret: r.get("the secret of client "+c.ID, c.Secret),
		})
	}
	if logo := r.get("consent logo", s.Consent.Logo); logo != "" {
		cfg.Logo, err = readLogo(logo)
		if err != nil {
			return cfg, err
		}
	}
	cfg.Allow, err = resolver(fromEnvironment).all(s.Allow)
	return cfg, errors.Join(r.err, err)
}

var errRemoteLogo = errors.New("the logo is the path of an image file, since the pages load nothing from elsewhere: download it first")

func readLogo(path string) ([]byte, error) {
	if strings.Contains(path, "://") {
		return nil, errRemoteLogo
	}
	logo, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("consent logo: %w", err)
	}
	return logo, nil
}
