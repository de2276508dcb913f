package tests

import (
	"os/exec"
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
