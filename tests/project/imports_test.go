// Package project checks the repository itself: its layers and its docs.
package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
)

const module = "github.com/caddy-reach/caddy-reach"

// caddyLayers is how many of the architecture's layers, from the top, may import Caddy.
const caddyLayers = 3

// dependencies returns all that each of the product's packages imports, directly or not.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	list := exec.Command("go", "list", "-tags", "nobadger", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = testenv.Root()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	notProduct := regexp.MustCompile(`^(tests|examples|scripts|internal/testenv)\b|^` + module + `$`)
	all := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		names := strings.Fields(strings.ReplaceAll(line, module+"/", ""))
		if !notProduct.MatchString(names[0]) {
			all[names[0]] = names[1:]
		}
	}
	return all
}

// layers gives the row of each folder in the architecture's table, from 0 at the top.
type layers map[string]int

func readLayers(t *testing.T) layers {
	t.Helper()
	doc, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(doc), "| Layer |")
	table, _, _ = strings.Cut(table, "\n\n")
	found := layers{}
	for row, line := range strings.Split(table, "\n")[2:] {
		cell := strings.Split(line, "|")[2]
		for _, folder := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(cell, -1) {
			found[folder[1]] = row
		}
	}
	return found
}

// folderOf returns the folder of the table that holds a package, or "".
func (l layers) folderOf(pkg string) string {
	for folder := range l {
		if pkg == folder || strings.HasPrefix(pkg, folder+"/") {
			return folder
		}
	}
	return ""
}

func TestImportsFollowTheLayersOfTheArchitecture(t *testing.T) {
	t.Parallel()
	rows, all := readLayers(t), dependencies(t)
	for name, deps := range all {
		folder := rows.folderOf(name)
		if folder == "" {
			t.Errorf("%s is in no layer", name)
			continue
		}
		for _, dep := range deps {
			other := rows.folderOf(dep)
			if all[dep] != nil && other != folder && rows[other] <= rows[folder] && folder != "cmd/caddy" {
				t.Errorf("%s imports %s, which is not below it", name, dep)
			}
		}
	}
}

func TestOnlyTheWiringImportsCaddy(t *testing.T) {
	t.Parallel()
	rows, all := readLayers(t), dependencies(t)
	for _, public := range []string{"policy", "toolsfilter", "retrypolicy", "oauthsrv"} {
		if all[public] == nil || rows[public] < caddyLayers {
			t.Errorf("there is no package %s below the wiring", public)
		}
	}
	isCaddy := func(dep string) bool { return strings.HasPrefix(dep, "github.com/caddyserver/") }
	for name, deps := range all {
		if rows[rows.folderOf(name)] >= caddyLayers && slices.ContainsFunc(deps, isCaddy) {
			t.Errorf("%s imports Caddy", name)
		}
	}
}

func TestTheClientAndServerSidesAreApart(t *testing.T) {
	t.Parallel()
	const client, server = "internal/upstream/mcpclient", "internal/upstream/mcpserver"
	all := dependencies(t)
	for name, other := range map[string]string{client: server, server: client} {
		if all[name] == nil || slices.Contains(all[name], other) {
			t.Errorf("%s is missing, or imports %s", name, other)
		}
	}
}
