package project

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

func TestEachPromiseNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	root := os.DirFS(testenv.Root())
	declared := map[string]bool{}
	declaration, mention := regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`), regexp.MustCompile("`((?:Test|Fuzz)\\w+)`")
	testenv.Must(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			if err == nil && entry.Name() == "node_modules" {
				return fs.SkipDir
			}
			return err
		}
		text, err := fs.ReadFile(root, path)
		for _, match := range declaration.FindAllSubmatch(text, -1) {
			declared[string(match[1])] = true
		}
		return err
	}))

	doc, err := fs.ReadFile(root, "docs/security.md")
	testenv.Must(t, err)
	_, promised, _ := strings.Cut(string(doc), "## What is promised")
	promised, _, found := strings.Cut(promised, "## What is not promised")
	if !found {
		t.Fatal("docs/security.md has no section of promises")
	}
	for line := range strings.Lines(promised) {
		named := mention.FindAllStringSubmatch(line, -1)
		if strings.HasPrefix(line, "| ") && !strings.Contains(line, "| Tests |") && named == nil {
			t.Errorf("no test stands behind %s", line)
		}
		for _, match := range named {
			if !declared[match[1]] {
				t.Errorf("there is no %s", match[1])
			}
		}
	}
}
