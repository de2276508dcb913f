package caddymodule

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-reach/caddy-reach/internal/openapi/refresh"
	"github.com/caddy-reach/caddy-reach/internal/openapi/serve"
	"github.com/caddy-reach/caddy-reach/internal/text/placeholder"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
	"github.com/caddy-reach/caddy-reach/internal/upstream/credential"
)

func init() { caddy.RegisterModule(new(OpenAPIUpstream)) }

const (
	defaultRefresh = 24 * time.Hour
	minRefresh     = time.Second
)

// OpenAPIUpstream is an HTTP API, served as a tool for each operation of its
// OpenAPI document. {env.*} and {file.*} are resolved in every field.
type OpenAPIUpstream struct {
	// Source is the document's file or URL, or a folder from `caddy mcp build`.
	Source string `json:"source"`
	// BaseURL is what the document's paths follow. Default: the document's server.
	BaseURL string `json:"base_url,omitempty"`
	// Headers are added to each call of the API.
	Headers Headers `json:"headers,omitempty"`
	// Defaults has values for parameters, whose arguments are then optional.
	Defaults map[string]string `json:"defaults,omitempty"`
	// APIScopes are those of the API's credential. Operations that need others get no tool.
	APIScopes []string `json:"api_scopes,omitempty"`
	// OutputSchemas gives tools an outputSchema, which clients hold the API's answers to.
	OutputSchemas bool `json:"output_schemas,omitempty"`
	// Refresh is how often the source is read again; 0 is never. Default: 24
	// hours for a URL, and only at a start or reload for a file or folder.
	Refresh *caddy.Duration `json:"refresh,omitempty"`
	// Line is where a Caddyfile has this upstream, for mistakes that only the document reveals.
	Line string `json:"line,omitempty"`

	*runningAPI
	credentials *credential.Source
	key         [sha256.Size]byte
}

// runningAPI outlives a reload that does not change it, with its sessions and its schedule.
type runningAPI struct {
	*apiServer
	keeper *refresh.Keeper
	logger atomic.Pointer[slog.Logger]
}

type apiServer = serve.Server

func (a *runningAPI) Destruct() error {
	a.keeper.Close()
	a.Close()
	return nil
}

// Server returns the running API.
func (a *runningAPI) Server() *serve.Server { return a.apiServer }

// Status returns how refreshing has gone.
func (a *runningAPI) Status() refresh.Status { return a.keeper.Status() }

// CaddyModule returns the Caddy module information.
func (*OpenAPIUpstream) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: upstreamNamespace + ".openapi", New: func() caddy.Module { return new(OpenAPIUpstream) }}
}

// Provision loads the artifacts, and builds them first if it must.
func (u *OpenAPIUpstream) Provision(ctx caddy.Context) error {
	err := u.provision(ctx)
	if err != nil && u.Line != "" {
		return fmt.Errorf("%w, at %s", err, u.Line)
	}
	return err
}

func (u *OpenAPIUpstream) provision(ctx caddy.Context) error {
	serving, err := u.serving()
	if err != nil {
		return err
	}
	keeping, err := u.keeping(serving.BaseURL)
	if err != nil {
		return err
	}
	endpoint, _ := ctx.Value(endpointKey{}).(string)
	keeping.Pinning = u.pinning(endpoint, serving.BaseURL)
	u.key = sha256.Sum256(fmt.Appendf(nil, "openapi %q %q %q %q %q %q %q %t %d", endpoint, keeping.Source.Path, keeping.Source.URL,
		serving.BaseURL, u.credentials.Fingerprint(), serving.Defaults, serving.Scopes, u.OutputSchemas, keeping.Every))
	pooled, running, err := connections.LoadOrNew(u.key, func() (_ caddy.Destructor, err error) {
		a := &runningAPI{apiServer: serve.New(serving)}
		a.logger.Store(ctx.Slogger())
		keeping.Use, keeping.Logger = a.Use, a.logger.Load
		a.keeper, err = refresh.Start(ctx, keeping)
		if err != nil {
			a.Close()
			return nil, err
		}
		return a, nil
	})
	if err != nil {
		return err
	}
	u.runningAPI, _ = pooled.(*runningAPI)
	u.logger.Store(ctx.Slogger())
	if running && keeping.Source.URL == nil {
		u.keeper.Refresh(ctx)
	}
	return u.registerMetrics(ctx.GetMetricsRegistry(), endpoint)
}

// serving resolves the settings, and with them the API's credential.
func (u *OpenAPIUpstream) serving() (cfg serve.Config, err error) {
	cfg = serve.Config{OutputSchemas: u.OutputSchemas, Defaults: map[string]string{}}
	for name, text := range u.Headers {
		name = http.CanonicalHeaderKey(name)
		cfg.Headers = append(cfg.Headers, name)
		if strings.Contains(text, "{http.request.header.") {
			cfg.FromClient = append(cfg.FromClient, name)
		}
	}
	var settings placeholder.Resolver
	for name, text := range u.Defaults {
		cfg.Defaults[name] = settings.Resolve("default "+name, text)
	}
	for _, text := range u.APIScopes {
		scopes := settings.Resolve("api_scopes", text)
		cfg.Scopes = append(cfg.Scopes, strings.FieldsFunc(scopes, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	base := settings.Resolve("base_url", u.BaseURL)
	if settings.Err != nil {
		return cfg, settings.Err
	}
	if base != "" {
		cfg.BaseURL, err = parseBaseURL(base)
		if err != nil {
			return cfg, err
		}
	}
	u.credentials, err = credential.New(credential.Config{Headers: u.Headers, Secrets: settings.Secrets, Values: requestValues})
	return cfg, err
}

// Credential implements upstream.CredentialSource.
func (u *OpenAPIUpstream) Credential(ctx context.Context, req *upstream.Request) (upstream.Credential, error) {
	return u.credentials.Credential(ctx, req)
}

// ClientIdentity tells apart the clients whose headers are passed on.
func (u *OpenAPIUpstream) ClientIdentity(authorization string, request credential.Values) string {
	return u.credentials.ClientIdentity(authorization, request)
}

func parseBaseURL(text string) (*url.URL, error) {
	u, err := parseUpstreamURL(text)
	if err != nil {
		return nil, errors.New("base_url must be a whole URL with no user or password, such as https://api.example.com/v1")
	}
	return u, nil
}

func (u *OpenAPIUpstream) keeping(base *url.URL) (cfg refresh.Config, err error) {
	cfg = refresh.Config{Dir: filepath.Join(dataDir(), "openapi")}
	cfg.Source, err = parseSource(u.Source)
	if err != nil {
		return cfg, err
	}
	cfg.Source.OutputSchemas = u.OutputSchemas
	if from := cfg.Source.URL; from != nil {
		cfg.Every = defaultRefresh
		// A document is often kept elsewhere than its API, where the API's credential must not go.
		if base != nil && base.Scheme == from.Scheme && strings.EqualFold(base.Host, from.Host) {
			cfg.Source.Header = u.credentials.FixedHeader()
		}
	}
	if u.Refresh != nil {
		cfg.Every = time.Duration(*u.Refresh)
	}
	return cfg, checkRefresh(cfg.Every)
}

func parseSource(text string) (refresh.Source, error) {
	text, err := resolveSetting(text)
	if err != nil || text == "" {
		return refresh.Source{}, errors.Join(errors.New("upstream openapi needs a file, a URL or a built folder"), err)
	}
	return refresh.ParseSource(text)
}

func checkRefresh(every time.Duration) error {
	if every != 0 && every < minRefresh {
		return fmt.Errorf("refresh must be at least %v, or off", minRefresh)
	}
	return nil
}

// Cleanup stops the API unless the next config has taken it over.
func (u *OpenAPIUpstream) Cleanup() error {
	if u.runningAPI == nil {
		return nil
	}
	_, err := connections.Delete(u.key)
	return err
}

var (
	_ upstream.Upstream    = (*OpenAPIUpstream)(nil)
	_ upstream.ToolWatcher = (*OpenAPIUpstream)(nil)
	_ caddy.Provisioner    = (*OpenAPIUpstream)(nil)
	_ caddy.CleanerUpper   = (*OpenAPIUpstream)(nil)
)
