package deploy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

const modulePath = "github.com/caddy-reach/caddy-reach"

// helpdeskVisit is the main job, for a gate with the default ceiling before the example help desk.
func helpdeskVisit(base, version string) harness.Visit {
	return harness.Visit{
		URL: base + "/mcp", Version: version, Passphrase: harness.Passphrase,
		Allowed: "get_ticket", Arguments: `{"id":1}`, Refused: "delete_ticket",
	}
}

func wantHelpdeskReport(t *testing.T, got harness.Report) {
	t.Helper()
	if want := []string{"get_ticket", "list_macros", "list_tickets"}; !slices.Equal(got.Tools, want) {
		t.Errorf("listed %q, want %q", got.Tools, want)
	}
	harness.WantText(t, got.Result, "password")
	harness.WantText(t, got.Refusal, "delete", "ceiling")
}

// wantMainJob has the Go SDK's client sign in, list, call and be refused, in both eras.
func wantMainJob(t *testing.T, base string) {
	t.Helper()
	harness.BothEras(t, func(t *testing.T, version string) {
		wantHelpdeskReport(t, harness.SDKInGo(t, helpdeskVisit(base, version)))
	})
}

const sumScript = `{"code":"async () => 6 * 7"}`

// wantWholeProduct runs a Caddy that was built elsewhere, away from the checkout.
func wantWholeProduct(t *testing.T, program string) *harness.Caddy {
	t.Helper()
	caddy := harness.New(t)
	caddy.Program = program
	caddy.Configure(t, harness.Gate(harness.Helpdesk(t), "sign_in owner {env.PASSPHRASE}", "endpoint /mcp",
		fmt.Sprintf("endpoint /code {\nupstream exec %q -stdio\ncode_mode on\n}", harness.Build(t, "./examples/helpdesk"))))
	caddy.Start(t)
	wantMainJob(t, caddy.URL)
	scripts := caddy.Client(caddy.Key(t, "ci", "read", "--endpoint", "/code")).At(caddy.URL + "/code")
	scripts.Call(t, "execute", sumScript).WantResult(t, "42")
	return caddy
}

// runIn runs a command for as long as it takes.
func runIn(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// cloneOfCheckout returns a git repository of the checkout as it stands, less what git ignores.
func cloneOfCheckout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	runIn(t, dir, nil, "git", "init", "--quiet")
	runIn(t, dir, nil, "git", "--work-tree", testenv.Root(), "add", "--all")
	runIn(t, dir, nil, "git", "-c", "user.name=test", "-c", "user.email=test@example.com",
		"-c", "commit.gpgsign=false", "commit", "--quiet", "-m", "Test")
	runIn(t, dir, nil, "git", "checkout", "--quiet", "--", ".")
	return dir
}

type buildManifest struct {
	CaddyVersion string `json:"caddy_version"`
	Modules      []struct{ Path, Dir string }
	Tags         []string
}

func readManifest(t *testing.T) (m buildManifest) {
	t.Helper()
	testenv.Must(t, json.Unmarshal([]byte(harness.ProjectFile(t, "xcaddy.json")), &m))
	return m
}

func TestBuildFilesAgreeWithGoMod(t *testing.T) {
	t.Parallel()
	var mod struct {
		Module  struct{ Path string }
		Go      string
		Replace []json.RawMessage
	}
	testenv.Must(t, json.Unmarshal([]byte(runIn(t, testenv.Root(), nil, "go", "mod", "edit", "-json")), &mod))
	m := readManifest(t)
	harness.WantText(t, harness.ProjectFile(t, "go.mod"), "github.com/caddyserver/caddy/v2 "+m.CaddyVersion+"\n")
	harness.WantText(t, harness.ProjectFile(t, "docs/install.md"), "xcaddy build "+m.CaddyVersion+" ", "-tags "+strings.Join(m.Tags, ","))
	if m.Modules[0].Path != mod.Module.Path || m.Modules[0].Dir != "." || !slices.Contains(m.Tags, "nobadger") {
		t.Errorf("xcaddy.json must build %s from here, with nobadger: %+v", mod.Module.Path, m)
	}
	if len(mod.Replace) > 0 {
		t.Error("go.mod has a replace, which xcaddy ignores and go install refuses")
	}
	for _, file := range []string{"Dockerfile", "examples/helpdesk/Dockerfile", ".github/workflows/ci.yml"} {
		harness.WantText(t, harness.ProjectFile(t, file), "golang:"+mod.Go+"-")
	}
}

func TestShipWithXcaddy(t *testing.T) {
	testenv.Shipping(t, "make", "git", "jq")
	program := filepath.Join(t.TempDir(), "caddy")
	runIn(t, cloneOfCheckout(t), nil, "make", "xcaddy", "VERSION=v1.2.3", "OUTPUT="+program)
	version, err := wantWholeProduct(t, program).Run("version")
	testenv.Must(t, err)
	harness.WantText(t, version, "caddy-reach/v1.2.3", readManifest(t).CaddyVersion)
}

func TestShipWithGoInstall(t *testing.T) {
	testenv.Shipping(t, "git")
	clone := cloneOfCheckout(t)
	bin := t.TempDir()
	commit := strings.TrimSpace(runIn(t, clone, nil, "git", "rev-parse", "HEAD"))
	runIn(t, bin, []string{
		"GOBIN=" + bin, "CGO_ENABLED=0", "GOPRIVATE=github.com/caddy-reach", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
	}, "go", "install", "-trimpath", "-ldflags=-w -s", "-tags", strings.Join(readManifest(t).Tags, ","), modulePath+"/cmd/caddy@"+commit)
	wantWholeProduct(t, filepath.Join(bin, "caddy"))
}

func TestShipAsAnArchive(t *testing.T) {
	testenv.Shipping(t, "make", "jq", "tar")
	dist := t.TempDir()
	name := "caddy-reach_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	runIn(t, testenv.Root(), nil, "make", "dist", "VERSION=v1.2.3", "DIST="+dist, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(dist, name+".tar.gz"))
	testenv.Must(t, err)
	sums, err := os.ReadFile(filepath.Join(dist, "checksums.txt"))
	testenv.Must(t, err)
	harness.WantText(t, string(sums), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name))

	runIn(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	version, err := wantWholeProduct(t, filepath.Join(dist, name, "caddy")).Run("version")
	testenv.Must(t, err)
	harness.WantText(t, version, "caddy-reach/v1.2.3")
}
