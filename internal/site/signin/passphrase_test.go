package signin

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyAnUneditedPassphraseCountsAsRandom(t *testing.T) {
	file := filepath.Join(t.TempDir(), "owner-passphrase")
	if made, err := readOrCreate(file, rand.Text()); err != nil || !generatedForm.MatchString(made) {
		t.Fatalf("made %q, %v", made, err)
	}
	if err := os.WriteFile(file, []byte("\ufeffletmein-please\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if edited, err := readOrCreate(file, rand.Text()); err != nil || edited != "letmein-please" || generatedForm.MatchString(edited) {
		t.Fatalf("read %q, %v", edited, err)
	}
}
