package caddymodule

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"go.uber.org/zap"

	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// SignIn says who gets in.
type SignIn struct {
	// Off leaves authentication to something else.
	Off bool `json:"sign_in_off,omitempty"`
	// Passphrase is the owner's. Default: one made at first start.
	Passphrase string `json:"owner_passphrase,omitempty"`
}

// lines returns the parsers of the sign-in lines.
func (s *SignIn) lines() lines {
	return lines{"sign_in": func(d *caddyfile.Dispenser) error {
		switch args := d.RemainingArgs(); {
		case len(args) == 1 && args[0] == "off":
			s.Off = true
		case len(args) == 2 && args[0] == "owner":
			s.Passphrase = args[1]
		case len(args) != 1 || args[0] != "owner":
			return usage(d, "sign_in owner [<passphrase>]")
		}
		return nil
	}}
}

// checkCaddyfile checks the sign-in lines together, once the block has been read.
func (s *SignIn) checkCaddyfile(d *caddyfile.Dispenser) error {
	if s.Off && s.Passphrase != "" {
		return d.Err("`sign_in off` goes with no other sign_in line")
	}
	return nil
}

// issuers names the providers, for the lists of callers in the policy.
func (*SignIn) issuers() []string { return nil }

// access is what a handler has started in order to know its callers.
type access struct {
	store  *oauthsrv.Store
	server *oauthsrv.Server // nil under `sign_in off`
}

func dataDir() string { return filepath.Join(caddy.AppDataDir(), "mcp") }

func (s *SignIn) provision(ctx caddy.Context, issuer string, resources []oauthsrv.Resource, onEvent func(event, outcome string)) (a *access, err error) {
	if err = os.MkdirAll(dataDir(), 0o700); err != nil {
		return nil, err
	}
	a = new(access)
	if a.store, err = oauthsrv.OpenStore(ctx, oauthsrv.StoreConfig{DSN: filepath.Join(dataDir(), "store.db")}); err != nil {
		return nil, err
	}
	if s.Off {
		return a, nil
	}
	cfg := oauthsrv.Config{Issuer: issuer, Store: a.store, Resources: resources, Logger: ctx.Slogger(), OnEvent: onEvent}
	if s.Passphrase != "" {
		cfg.OwnerPassphrase, err = resolveSetting(s.Passphrase)
	} else {
		var file string
		cfg.OwnerPassphrase, file, err = ownerPassphrase()
		ctx.Logger().Info("the owner signs in with the passphrase in this file", zap.String("file", file))
	}
	if err == nil {
		a.server, err = oauthsrv.New(ctx, cfg)
	}
	return a, err
}

func (a *access) close() (err error) {
	if a.server != nil {
		err = a.server.Close()
	}
	return errors.Join(err, a.store.Close())
}

// ownerPassphrase returns the passphrase that is used when none is configured, and its file.
func ownerPassphrase() (passphrase, file string, err error) {
	file = filepath.Join(dataDir(), "owner-passphrase")
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text())
		err = os.WriteFile(file, text, 0o600)
	}
	return strings.TrimSpace(string(text)), file, err
}
