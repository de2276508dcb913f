package tests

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

// dependencies returns all that each of the product's packages imports, directly or not.
func dependencies(t *testing.T) map[string][]string {
	t.Helper()
	list := exec.Command("go", "list", "-tags", "nobadger", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	list.Dir = testenv.Root()
	all := map[string][]string{}
	for line := range strings.Lines(testenv.Run(t, list)) {
		if names := strings.Fields(strings.ReplaceAll(line, module+"/", "")); !strings.HasPrefix(names[0], "tests") {
			all[names[0]] = names[1:]
		}
	}
	return all
}

func TestOnlyTheWiringImportsCaddy(t *testing.T) {
	t.Parallel()
	all := dependencies(t)
	for _, public := range []string{"policy", "toolsfilter", "retrypolicy", "oauthsrv"} {
		if all[public] == nil {
			t.Errorf("there is no package %s", public)
		}
	}
	for name, deps := range all {
		imports := slices.ContainsFunc(deps, func(dep string) bool { return strings.HasPrefix(dep, "github.com/caddyserver/") })
		if wiring := name == module || name == "caddymodule" || name == "cmd/caddy"; imports != wiring {
			t.Errorf("%s imports Caddy: %v", name, imports)
		}
	}
}

func TestImportsFollowTheLayersOfTheArchitecture(t *testing.T) {
	t.Parallel()
	doc, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "architecture.md"))
	must(t, err)
	_, table, _ := strings.Cut(string(doc), "| Layer |")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{module: 2}
	for i, row := range strings.Split(table, "\n") {
		for _, name := range regexp.MustCompile("`([a-z]+)").FindAllStringSubmatch(row, -1) {
			rows[name[1]] = i
		}
	}
	rowOf := func(pkg string) int {
		top, _, _ := strings.Cut(strings.TrimPrefix(pkg, "internal/"), "/")
		return max(rows[pkg], rows[top])
	}
	all := dependencies(t)
	for name, deps := range all {
		if rowOf(name) == 0 && !strings.HasPrefix(name, "examples/") && !strings.HasPrefix(name, "scripts/") && name != "internal/testenv" {
			t.Errorf("%s is in no layer", name)
		}
		for _, dep := range deps {
			if all[dep] != nil && rowOf(dep) < rowOf(name) {
				t.Errorf("%s imports %s, which is above it", name, dep)
			}
		}
	}
}
