package caddymodule

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddy-reach/caddy-reach/internal/cli/sidecar"
	"github.com/caddy-reach/caddy-reach/internal/gateway/ingress"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
	"github.com/caddy-reach/caddy-reach/policy"
)

// fromVariables fills in a handler's fields, and writes no Caddyfile, so a
// value cannot add to the config. Fields that take placeholders get a Ref.
func (cfg *sidecarConfig) fromVariables(env *sidecar.Env) (err error) {
	h := &Handler{
		SignIn: signInFrom(env), Serving: servingFrom(env), Origins: env.Words("REACH_ORIGINS"),
		Admins: listOf(env.Ref("REACH_ADMINS")), adminSource: "REACH_ADMINS: ",
	}
	_, err = ingress.ParseOrigins(h.Origins)
	env.Check("REACH_ORIGINS", err)
	if url := env.Text("REACH_PUBLIC_URL"); url != "" {
		h.PublicURL, err = oauthsrv.CanonicalIssuer(url)
		env.Check("REACH_PUBLIC_URL", err)
	} else {
		env.Failf("REACH_PUBLIC_URL is needed: where clients reach the gate, such as https://mcp.example.com. Or name a Caddyfile in REACH_CONFIG")
	}
	up := cfg.upstreamFrom(env)
	listen, proxies := env.Address("REACH_LISTEN", ":8080"), proxiesFrom(env)
	if err := env.Err(); err != nil {
		return err
	}
	if _, err := h.issuerNames(); err != nil {
		return fmt.Errorf("REACH_ISSUER, REACH_PROVIDER_NAME or REACH_TRUST_ISSUER: %w", err)
	}
	if err := h.SignIn.check(fromEnvironment); err != nil {
		return fmt.Errorf("REACH_SIGN_IN and REACH_ALLOW: %w", err)
	}
	h.UpstreamRaw = upstreamJSON(up)
	if _, err := h.check(); err != nil {
		return err
	}
	cfg.raw, err = json.Marshal(standalone(listen, h, proxies))
	return err
}

// listOf returns the values that are not empty.
func listOf(values ...string) (list []string) {
	for _, value := range values {
		if value != "" {
			list = append(list, value)
		}
	}
	return list
}

// needs records a mistake for each of names that is not set, if on holds.
func needs(env *sidecar.Env, on bool, what string, names ...string) {
	for _, name := range names {
		if on && !env.Has(name) {
			env.Failf("%s is needed with %s", name, what)
		}
	}
}

// onlyWith records a mistake for each of names that is set, unless on holds.
func onlyWith(env *sidecar.Env, on bool, what string, names ...string) {
	for _, name := range names {
		if !on && env.Has(name) {
			env.Failf("%s has no effect without %s", name, what)
		}
	}
}

func signInFrom(env *sidecar.Env) SignIn {
	kind := env.Choice("REACH_SIGN_IN", "owner", "google", "github", "oidc", "off")
	s := SignIn{
		Off: kind == "off", Allow: listOf(env.Ref("REACH_ALLOW")), Consent: Consent{Name: env.Ref("REACH_NAME")},
		Store: env.Secret("REACH_STORE"), StoreKeys: listOf(env.Secret("REACH_STORE_KEY"), env.Secret("REACH_STORE_KEY_PREVIOUS")),
	}
	needs(env, env.Has("REACH_STORE_KEY_PREVIOUS"), "REACH_STORE_KEY_PREVIOUS", "REACH_STORE_KEY")
	if passphrase := env.Secret("REACH_PASSPHRASE"); passphrase != "" || kind == "owner" {
		s.Owner = &Owner{Passphrase: passphrase}
	}

	p := Provider{
		Issuer:   cmp.Or(map[string]string{"google": oauthsrv.Google, "github": oauthsrv.GitHub}[kind], env.Ref("REACH_ISSUER")),
		ClientID: env.Secret("REACH_CLIENT_ID"), Secret: env.Secret("REACH_CLIENT_SECRET"),
		Name: env.Text("REACH_PROVIDER_NAME"), Scopes: env.Words("REACH_SCOPES"), GroupsClaim: env.Text("REACH_GROUPS_CLAIM"),
	}
	provided := kind == "google" || kind == "github" || kind == "oidc"
	if provided {
		s.Providers = []Provider{p}
	}
	needs(env, provided, "REACH_SIGN_IN="+kind, "REACH_CLIENT_ID", "REACH_CLIENT_SECRET", "REACH_ALLOW")
	needs(env, kind == "oidc", "REACH_SIGN_IN=oidc", "REACH_ISSUER")
	onlyWith(env, provided, "REACH_SIGN_IN=google, github or oidc", "REACH_CLIENT_ID", "REACH_CLIENT_SECRET")
	onlyWith(env, kind == "oidc", "REACH_SIGN_IN=oidc", "REACH_ISSUER", "REACH_PROVIDER_NAME", "REACH_SCOPES", "REACH_GROUPS_CLAIM")

	trusted := TrustedIssuer{Issuer: env.Ref("REACH_TRUST_ISSUER"), Audience: env.Ref("REACH_TRUST_AUDIENCE")}
	if trusted.Issuer != "" {
		s.TrustedIssuers = []TrustedIssuer{trusted}
	}
	needs(env, trusted.Issuer != "", "REACH_TRUST_ISSUER", "REACH_TRUST_AUDIENCE", "REACH_ALLOW")
	onlyWith(env, trusted.Issuer != "", "REACH_TRUST_ISSUER", "REACH_TRUST_AUDIENCE")
	return s
}

func servingFrom(env *sidecar.Env) (s Serving) {
	plain, err := policy.ParseCeiling(cmp.Or(env.Text("REACH_CEILING"), "read"))
	env.Check("REACH_CEILING", err)
	s.Ceilings = []policy.CeilingRule{{Ceiling: plain, Source: "REACH_CEILING"}}
	for level := policy.Read; level <= policy.Activate; level++ {
		word := strings.ToUpper(level.String())
		name := "REACH_TOOLS_" + word
		if tools := env.Words(name); len(tools) > 0 {
			s.Levels = append(s.Levels, policy.LevelRule{Level: level, Tools: tools, Source: name})
		}
		if ceiling, ranked := level.Ceiling(); ranked {
			name = "REACH_CEILING_" + word + "_FOR"
			if who := listOf(env.Ref(name)); who != nil {
				s.Ceilings = append(s.Ceilings, policy.CeilingRule{Ceiling: ceiling, For: who, Source: name})
			}
		}
	}
	if tools := env.Words("REACH_DENY"); len(tools) > 0 {
		s.Deny = []policy.DenyRule{{Tools: tools, Source: "REACH_DENY"}}
	}
	if word := env.Choice("REACH_CONFIRM", "read", "stage", "write", "delete"); word != "" {
		s.Confirm = new(Confirm)
		s.Confirm.Level, _ = policy.ParseLevel(word)
	}
	if mode := env.Choice("REACH_CODE_MODE", "on", "off"); mode != "" {
		s.CodeMode = new(mode == "on")
	}
	s.Annotations, s.Lock = env.Choice("REACH_ANNOTATIONS", "trust", "ignore"), env.Ref("REACH_LOCK")
	return s
}

func proxiesFrom(env *sidecar.Env) json.RawMessage {
	var ranges []string
	for _, word := range env.Words("REACH_TRUSTED_PROXIES") {
		if strings.EqualFold(word, "private_ranges") {
			ranges = append(ranges, caddyhttp.PrivateRangesCIDR()...)
			continue
		}
		_, err := caddyhttp.CIDRExpressionToPrefix(word)
		env.Check("REACH_TRUSTED_PROXIES", err)
		ranges = append(ranges, word)
	}
	if ranges == nil {
		return nil
	}
	return caddyconfig.JSONModuleObject(caddyhttp.StaticIPRange{Ranges: ranges}, "source", "static", nil)
}
