package caddymodule

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/platform/atomicfile"
	"github.com/caddy-reach/caddy-reach/oauthsrv"
)

// madeHere is the form of the passphrases that keptIn makes.
var madeHere = regexp.MustCompile(`^[a-z2-7]{5}(-[a-z2-7]{5}){3}$`)

func ownerPassphraseFile() string { return filepath.Join(dataDir(), "owner-passphrase") }

// ownerPassphrase returns the passphrase that is used when none is configured, and its file.
func ownerPassphrase() (passphrase, file string, err error) {
	file = ownerPassphraseFile()
	passphrase, err = keptIn(file, rand.Text())
	return passphrase, file, err
}

// passphraseSource returns the file of the owner's passphrase, and the random
// text to make one from. Replicas must all make the same one.
func (a *access) passphraseSource(ctx context.Context) (file, random string, err error) {
	if a.inFile() {
		return ownerPassphraseFile(), rand.Text(), nil
	}
	secret, err := a.store.Secret(ctx, "owner-passphrase")
	name := sha256.Sum256(secret)
	file = fmt.Sprintf("%s-%x", ownerPassphraseFile(), name[:4])
	return file, base32.StdEncoding.EncodeToString(secret), err
}

// passphrase is ownerPassphrase for any kind of store.
func (a *access) passphrase(ctx context.Context) (passphrase, file string, err error) {
	file, random, err := a.passphraseSource(ctx)
	if err != nil {
		return "", "", err
	}
	passphrase, err = keptIn(file, random)
	return passphrase, file, err
}

// peekPassphrase makes nothing. If there is no passphrase yet, it checks that
// one could be saved, and returns a stand-in that nobody knows.
func (a *access) peekPassphrase(ctx context.Context) (string, error) {
	file, _, err := a.passphraseSource(ctx)
	if err != nil && !errors.Is(err, oauthsrv.ErrNotFound) {
		return "", err
	}
	passphrase, err := readPassphrase(file)
	if errors.Is(err, fs.ErrNotExist) {
		return rand.Text(), atomicfile.CheckWritable(file)
	}
	return passphrase, err
}

// keptIn returns the passphrase in a file. If there is no file, it makes one of 100 bits of random.
func keptIn(file, random string) (string, error) {
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		random = strings.ToLower(random)
		if err := createWhole(file, random[:5]+"-"+random[5:10]+"-"+random[10:15]+"-"+random[15:20]+"\n"); err != nil {
			return "", err
		}
	}
	return readPassphrase(file)
}

func readPassphrase(file string) (string, error) {
	text, err := os.ReadFile(file)
	passphrase := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if err == nil && passphrase == "" {
		err = fmt.Errorf("%s is empty: put a passphrase in it, or delete it to have one made", file)
	}
	return passphrase, err
}

// createWhole makes a private file appear with all its text, unless another process was first.
func createWhole(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), file); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return os.Rename(draft.Name(), file) // some mounted folders have no hard links
}
