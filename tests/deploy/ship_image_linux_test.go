package deploy

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/caddy-reach/caddy-reach/internal/testenv"
	"github.com/caddy-reach/caddy-reach/tests/harness"
)

// image is the sidecar's image, unpacked.
type image struct {
	root   string
	uid    uint32
	Config struct {
		Env, Entrypoint, Cmd  []string
		User, WorkingDir      string
		Volumes, ExposedPorts map[string]struct{}
		Healthcheck           struct{ Test []string }
	}
}

func unpackImage(t *testing.T) (img image) {
	dist := t.TempDir()
	// From only the files that Docker would be given, since the Dockerfile runs the same script.
	context := t.TempDir()
	runIn(t, testenv.Root(), nil, "bash", "-ec", `cp -R --parents Makefile $(sed -n 's/^!//p' .dockerignore) "$0"`, context)
	runIn(t, context, nil, "make", "image", "VERSION=v1.2.3", "DIST="+dist)
	testenv.Must(t, json.Unmarshal([]byte(runIn(t, dist, nil, "tar", "-xOf", "image.tar", "config.json")), &img))
	runIn(t, dist, nil, "bash", "-eo", "pipefail", "-c", "mkdir -m 755 root; crane export - - <image.tar | tar -xp --numeric-owner -C root")
	_, err := fmt.Sscanf(img.Config.User, "%d:", &img.uid)
	testenv.Must(t, err)
	img.root = filepath.Join(dist, "root")
	return img
}

// command runs as a container would: in the image's root, as its user, with only its environment and env.
func (img image) command(env []string, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/usr/bin/" + args[0], Args: args, Dir: img.Config.WorkingDir, Env: slices.Concat(img.Config.Env, env),
		SysProcAttr: &syscall.SysProcAttr{Chroot: img.root, Credential: &syscall.Credential{Uid: img.uid, Gid: img.uid}},
	}
}

func (img image) start(t *testing.T, env ...string) (sidecar, []string) {
	s := newSidecar(t, env...)
	env = slices.DeleteFunc(s.Env, func(entry string) bool { return !strings.HasPrefix(entry, "REACH_") })
	s.Process = testenv.Start(t, img.command(env, slices.Concat(img.Config.Entrypoint, img.Config.Cmd)...))
	s.awaitReady(t)
	return s, env
}

func (img image) wantSettingsOf(t *testing.T, dockerfile string) {
	list := func(words []string) string {
		text, err := json.Marshal(words)
		testenv.Must(t, err)
		return string(text)
	}
	keys := func(set map[string]struct{}) string { return strings.Join(slices.Sorted(maps.Keys(set)), " ") }
	c := img.Config
	harness.WantText(t, dockerfile, "\nENV "+strings.Join(c.Env, " ")+"\n", "\nUSER "+c.User+"\n", "\nWORKDIR "+c.WorkingDir+"\n",
		"\nVOLUME "+keys(c.Volumes)+"\n", "\nEXPOSE "+keys(c.ExposedPorts)+"\n", " CMD "+list(c.Healthcheck.Test[1:])+"\n",
		"\nENTRYPOINT "+list(c.Entrypoint)+"\n", "\nCMD "+list(c.Cmd)+"\n")
}

// wantOnlyDataWritable makes what follows a test of a read-only root, with nothing mounted.
func (img image) wantOnlyDataWritable(t *testing.T) {
	testenv.Must(t, fs.WalkDir(os.DirFS(img.root), ".", func(path string, entry fs.DirEntry, err error) error {
		testenv.Must(t, err)
		info, err := entry.Info()
		testenv.Must(t, err)
		if writable := info.Sys().(*syscall.Stat_t).Uid == img.uid || info.Mode()&0o022 != 0; writable != strings.HasPrefix(path, "data") {
			t.Errorf("/%s: writable is %v", path, writable)
		}
		return nil
	}))
}

func TestShipAsAnImage(t *testing.T) {
	testenv.Shipping(t, "make", "jq", "crane")
	testenv.AsRoot(t, "for chroot")
	img := unpackImage(t)
	upstream := "REACH_UPSTREAM=http://" + harness.Helpdesk(t) + "/mcp"
	img.wantSettingsOf(t, harness.ProjectFile(t, "Dockerfile"))
	img.wantOnlyDataWritable(t)
	roots, err := os.ReadFile(filepath.Join(img.root, "etc/ssl/certs/ca-certificates.crt"))
	testenv.Must(t, err)
	if !x509.NewCertPool().AppendCertsFromPEM(roots) || bytes.Count(roots, []byte("BEGIN")) < 50 {
		t.Error("the image has too few root certificates")
	}

	s, env := img.start(t, upstream)
	wantMainJob(t, s.URL)
	testenv.Run(t, img.command(env, img.Config.Healthcheck.Test[1:]...))
	token := s.SignIn(t, harness.Passphrase, "read").AccessToken
	s.terminate(t)
	s.awaitExit(t)

	// The next container has the same volume, and so the token holds.
	again := slices.Concat(env, []string{"REACH_CODE_MODE=on"})
	s.Process = testenv.Start(t, img.command(again, "caddy", "mcp", "sidecar"))
	s.awaitReady(t)
	s.Client(token).List(t).WantTools(t, "search", "execute")
	s.Client(token).Call(t, "execute", sumScript).WantToolError(t, "/proc")

	// Every container runtime provides these two. A link and a plain file stand in for them.
	runIn(t, img.root, nil, "bash", "-ec", "mkdir -p proc/self dev; ln -s /usr/bin/caddy proc/self/exe; install -m 666 /dev/null dev/null")
	s.Client(token).Call(t, "execute", sumScript).WantResult(t, "42")
}
