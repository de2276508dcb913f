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
	dsn  string
	keys []string
	// config is the server's, which start completes.
	config *oauthsrv.Config // nil under `sign_in off`
	// makesPassphrase means that the owner's passphrase comes from a file.
	makesPassphrase bool
	poolKey         [sha256.Size]byte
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

// inspectStore opens the store for reading. The caller closes the result.
func (s *SignIn) inspectStore(ctx context.Context, log *slog.Logger) (*access, error) {
	cfg, err := s.storeConfig()
	if err != nil {
		return nil, err
	}
	a := &access{dsn: cfg.DSN, keys: cfg.Keys, poolKey: sha256.Sum256(fmt.Appendf(nil, "%q %q", cfg.DSN, cfg.Keys))}
	pooled, _, err := stores.LoadOrNew(a.poolKey, func() (caddy.Destructor, error) {
		cfg.Logger = log
		store, err := oauthsrv.InspectStore(ctx, cfg)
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

// provision checks the config against the store, and changes nothing. It may
// return something to close along with an error.
func (s *SignIn) provision(ctx caddy.Context, issuer string, resources []oauthsrv.Resource, onEvent func(event, outcome string)) (*access, error) {
	cfg, err := s.config()
	if err = cmp.Or(err, s.check(fromEnvironment)); err != nil {
		return nil, err
	}
	a, err := s.inspectStore(ctx, ctx.Slogger())
	if err != nil {
		return nil, err
	}
	if err := a.store.CheckWritable(ctx); err != nil {
		return a, fmt.Errorf("the store cannot be used: %w", err)
	}
	if err := a.checkSharedKeys(ctx); err != nil || s.Off {
		return a, err
	}
	cfg.Issuer, cfg.Store, cfg.Resources, cfg.Logger, cfg.OnEvent = issuer, a.store, resources, ctx.Slogger(), onEvent
	cfg.ClientIP = func(r *http.Request) string {
		ip, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string) // follows trusted_proxies
		return ip
	}
	a.config = &cfg
	a.makesPassphrase = s.hasOwner() && cfg.OwnerPassphrase == ""
	if a.makesPassphrase {
		cfg.OwnerPassphrase, err = a.peekPassphrase(ctx)
		if err != nil {
			return a, fmt.Errorf("the owner's passphrase: %w", err)
		}
	}
	return a, cfg.Check()
}

// start does what provision left undone because it writes. After a failure it may be called again.
func (a *access) start(ctx context.Context, log *zap.Logger) error {
	if err := a.store.Start(ctx); err != nil {
		return fmt.Errorf("opening the store: %w", err)
	}
	if a.config == nil || a.server != nil {
		return nil
	}
	if a.makesPassphrase {
		passphrase, file, err := a.passphrase(ctx)
		if err != nil {
			return fmt.Errorf("the owner's passphrase: %w", err)
		}
		a.config.OwnerPassphrase = passphrase
		a.config.RandomPassphrase = madeHere.MatchString(passphrase) // the file may have been edited
		log.Info("the owner signs in with the passphrase in this file", zap.String("file", file))
	}
	var err error
	a.server, err = oauthsrv.New(ctx, *a.config)
	return err
}

func (a *access) close() (err error) {
	if a.server != nil {
		err = a.server.Close()
	}
	_, closing := stores.Delete(a.poolKey)
	return errors.Join(err, closing)
}
