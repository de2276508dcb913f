package caddymodule

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// stores outlive a reload, and are shared by the sites that name the same one.
var stores = caddy.NewUsagePool()

type pooledStore struct{ *oauthsrv.Store }

func (p pooledStore) Destruct() error { return p.Close() }

// access is what a handler has started in order to know its callers.
type access struct {
	store  *oauthsrv.Store
	server *oauthsrv.Server // nil under `sign_in off`
	// dsn is the store's, and may hold a password.
	dsn     string
	poolKey [sha256.Size]byte
}

func dataDir() string { return filepath.Join(caddy.AppDataDir(), "mcp") }

func (s *SignIn) storeConfig() (oauthsrv.StoreConfig, error) {
	var r settings
	cfg := oauthsrv.StoreConfig{DSN: cmp.Or(r.get("store", s.Store), filepath.Join(dataDir(), "store.db"))}
	for _, key := range s.StoreKeys {
		cfg.Keys = append(cfg.Keys, r.get("store_key", key))
	}
	return cfg, r.err
}

// openStore opens the store, and starts no server. The caller closes the result.
func (s *SignIn) openStore(ctx context.Context, log *slog.Logger) (*access, error) {
	cfg, err := s.storeConfig()
	if err != nil {
		return nil, err
	}
	a := &access{dsn: cfg.DSN, poolKey: sha256.Sum256(fmt.Appendf(nil, "%q %q", cfg.DSN, cfg.Keys))}
	pooled, _, err := stores.LoadOrNew(a.poolKey, func() (caddy.Destructor, error) {
		cfg.Logger = log
		store, err := oauthsrv.OpenStore(ctx, cfg)
		return pooledStore{store}, err
	})
	if err != nil {
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	store, _ := pooled.(pooledStore)
	a.store = store.Store
	return a, nil
}

func (a *access) inFile() bool { return !strings.Contains(a.dsn, "://") }

// provision may return something to close along with an error.
func (s *SignIn) provision(ctx caddy.Context, issuer string, resources []oauthsrv.Resource, onEvent func(event, outcome string)) (*access, error) {
	cfg, err := s.config()
	if err = cmp.Or(err, s.check(fromEnvironment)); err != nil {
		return nil, err
	}
	a, err := s.openStore(ctx, ctx.Slogger())
	if err != nil || s.Off {
		return a, err
	}
	if s.hasOwner() && cfg.OwnerPassphrase == "" {
		var file string
		if a.inFile() {
			cfg.OwnerPassphrase, file, err = ownerPassphrase()
		} else {
			cfg.OwnerPassphrase, file, err = sharedPassphrase(ctx, a.store)
		}
		if err != nil {
			return a, fmt.Errorf("the owner's passphrase: %w", err)
		}
		cfg.RandomPassphrase = madeHere.MatchString(cfg.OwnerPassphrase) // the file may have been edited
		ctx.Logger().Info("the owner signs in with the passphrase in this file", zap.String("file", file))
	}
	cfg.Issuer, cfg.Store, cfg.Resources, cfg.Logger, cfg.OnEvent = issuer, a.store, resources, ctx.Slogger(), onEvent
	cfg.ClientIP = func(r *http.Request) string {
		ip, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string) // follows trusted_proxies
		return ip
	}
	a.server, err = oauthsrv.New(ctx, cfg)
	return a, err
}

func (a *access) close() (err error) {
	if a.server != nil {
		err = a.server.Close()
	}
	_, closing := stores.Delete(a.poolKey)
	return errors.Join(err, closing)
}
