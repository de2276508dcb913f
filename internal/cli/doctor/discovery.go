package doctor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

const (
	wellKnown      = "/.well-known/"
	fixPassThrough = "Have whatever stands in front of Caddy pass on every path of the site, with " + wellKnown +
		" and with no sign-in of its own."
)

var metadataPattern = regexp.MustCompile(`(?i)\bresource_metadata="([^"]+)"`)

func (e *Exam) fixSpelling() string {
	return fmt.Sprintf("Write `mcp %s` in the Caddyfile, or give clients the URL that stands there.", originOf(e.URL))
}

// challenge checks RFC 9728 §5.1.
func (e *Exam) challenge(context.Context) Finding {
	refused := e.first.status == http.StatusUnauthorized || e.first.status == http.StatusForbidden
	e.anonymous = !refused && rawjson.Get(e.first.body, "jsonrpc") != nil
	if e.anonymous {
		return warned(
			"Unless the config says `sign_in off` on purpose, make sure that this URL leads to the mcp directive.",
			"A request with no token is served.")
	}
	if e.first.status != http.StatusUnauthorized {
		return failed(fixPassThrough, "A request with no token should get 401, and gets %s", e.first)
	}

	e.metadata = originOf(e.URL) + wellKnown + "oauth-protected-resource" + strings.TrimSuffix(e.URL.EscapedPath(), "/")
	challenge := strings.Join(e.first.header.Values("WWW-Authenticate"), ", ")
	match := metadataPattern.FindStringSubmatch(challenge)
	if match == nil {
		return failed(
			"Have any proxy in front keep the WWW-Authenticate header, and ask for no credentials of its own.",
			"The 401 names no resource_metadata; its challenge is %.200q.", challenge)
	}
	if named, err := url.Parse(match[1]); err != nil || !sameOrigin(named, e.URL) {
		return failed(e.fixSpelling(), "The 401 sends clients to another site: %.200s.", match[1])
	}
	e.metadata = match[1]
	return ok("401, with resource_metadata.")
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

func sameOrigin(a, b *url.URL) bool {
	bare := func(u *url.URL) string {
		return strings.TrimSuffix(strings.ToLower(originOf(u)), defaultPorts[u.Scheme])
	}
	return bare(a) == bare(b)
}

// document fetches and decodes a metadata document, and notes its address for the CORS check.
func (e *Exam) document(ctx context.Context, address string, into any) error {
	a, err := fetch(ctx, http.MethodGet, address, http.Header{"Accept": {"application/json"}})
	switch {
	case err != nil:
		return err
	case a.status != http.StatusOK:
		return fmt.Errorf("%s answers %s", address, a)
	case json.Unmarshal(a.body, into) != nil:
		return fmt.Errorf("%s is not the JSON document, but %s", address, a.header.Get("Content-Type"))
	}
	e.documents = append(e.documents, address)
	return nil
}

// resource checks RFC 9728 §3.3.
func (e *Exam) resource(ctx context.Context) Finding {
	if e.metadata == "" {
		return skipped("There is no sign-in to discover.")
	}
	var doc struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
	}
	if err := e.document(ctx, e.metadata, &doc); err != nil {
		return failed(fixPassThrough, "%v", err)
	}

	named, err := url.Parse(doc.Resource)
	switch {
	case err != nil || !sameOrigin(named, e.URL) || named.Path != e.URL.Path:
		return failed(e.fixSpelling(),
			"The resource is spelled %.200q, and clients refuse any but %q.", doc.Resource, e.URL)
	case len(doc.Servers) == 0:
		return failed(fixPassThrough, "%s names no authorization server.", e.metadata)
	}
	e.issuer = doc.Servers[0]
	if doc.Resource != e.URL.String() {
		return warned("Give clients "+doc.Resource+", letter for letter.",
			"The resource is spelled %q, and some clients compare it as text.", doc.Resource)
	}
	return ok("The metadata names %s.", doc.Resource)
}

type serverDocument struct {
	Issuer        string   `json:"issuer"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Registration  string   `json:"registration_endpoint"`
	PKCE          []string `json:"code_challenge_methods_supported"`
	Documents     bool     `json:"client_id_metadata_document_supported"`
}

// serverMetadata looks for an issuer's metadata in each place that MCP clients try.
// If none has it, the error is that of the first place.
func (e *Exam) serverMetadata(ctx context.Context, issuer *url.URL) (serverDocument, error) {
	var doc serverDocument
	root := originOf(issuer)
	path := strings.TrimSuffix(issuer.EscapedPath(), "/")
	err := e.document(ctx, root+wellKnown+"oauth-authorization-server"+path, &doc)
	if err == nil {
		return doc, nil
	}

	others := []string{wellKnown + "openid-configuration" + path, path + wellKnown + "openid-configuration"}
	for _, other := range slices.Compact(others) {
		if e.document(ctx, root+other, &doc) == nil {
			return doc, nil
		}
	}
	return doc, err
}

// authorizationServer checks RFC 8414 §3.3.
func (e *Exam) authorizationServer(ctx context.Context) Finding {
	if e.issuer == "" {
		return skipped("No authorization server is known.")
	}
	u, err := url.Parse(e.issuer)
	if err != nil || !secure(u) {
		return failed("Name the issuer by its https URL.", "The authorization server is %.200q.", e.issuer)
	}

	doc, err := e.serverMetadata(ctx, u)
	switch {
	case err != nil:
		return failed(fixPassThrough, "%v", err)
	case doc.Issuer != e.issuer:
		return failed("Spell the issuer in the config as its own document does, to the last slash.",
			"The issuer is %q to the resource, and %.200q to itself.", e.issuer, doc.Issuer)
	case doc.Authorization == "" || doc.Token == "" || !slices.Contains(doc.PKCE, "S256"):
		return failed("Turn on the authorization code flow with PKCE at the issuer.",
			"%s does not offer authorization codes with PKCE S256, which clients insist on.", e.issuer)
	}
	if token, err := url.Parse(doc.Token); err == nil && sameOrigin(token, u) {
		e.tokenEndpoint = doc.Token
	}
	if doc.Registration == "" && !doc.Documents {
		return warned("Register each client at the issuer, or use it with `sign_in oidc`.",
			"%s lets no client register itself.", e.issuer)
	}
	return ok("%s, spelled alike in both documents, with PKCE.", e.issuer)
}
