package refresh

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddy-reach/caddy-reach/internal/openapi/artifact"
	"github.com/caddy-reach/caddy-reach/internal/platform/atomicfile"
)

// cache is the path of the last good build of a source. It is one file, so that
// it is replaced in one step: a line that names its builder, then a tar archive.
// Its modification time is that of the last successful refresh.
type cache string

func cacheOf(dir string, s Source, format int) cache { //nolint:unparam // pins are read from format 1 for good
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t", s.Path, s.URL, s.OutputSchemas))
	return cache(filepath.Join(dir, fmt.Sprintf("%x.v%d", sum[:16], format)))
}

// cachedServers returns the servers of the source's last good build in format 1,
// with or without output schemas. The first release had no other pins.
func cachedServers(dir string, s Source) []string {
	for _, outputSchemas := range []bool{s.OutputSchemas, !s.OutputSchemas} {
		s.OutputSchemas = outputSchemas
		files, _, _ := cacheOf(dir, s, 1).unpack()
		var tools struct {
			Routes []*artifact.Route `json:"routes"`
		}
		if files != nil && json.Unmarshal(files.Tools, &tools) == nil {
			return serversOf(tools.Routes)
		}
	}
	return nil
}

// builderStamp differs between programs that might build a document differently.
var builderStamp = sync.OnceValue(func() string {
	program, _ := os.Executable()
	return stampOf(program)
})

// stampOf adds the file to the build information, which has no version for a module built from a checkout.
func stampOf(program string) string {
	info, _ := debug.ReadBuildInfo()
	stamp := fmt.Append(nil, info)
	if file, err := os.Stat(program); err == nil {
		stamp = fmt.Append(stamp, file.Size(), file.ModTime().UnixNano())
	}
	return fmt.Sprintf("%x\n", sha256.Sum256(stamp))
}

// read returns nil if nothing usable is there. own says that this program built it.
func (c cache) read() (b *artifact.Build, at time.Time, own bool) {
	files, at, stamp := c.unpack()
	if files == nil {
		return nil, at, false
	}
	b, _ = artifact.Open(files)
	return b, at, b != nil && stamp == builderStamp()
}

// unpack returns nil if the file is missing or damaged.
func (c cache) unpack() (files *artifact.Files, at time.Time, stamp string) {
	f, err := os.Open(string(c))
	if err != nil {
		return nil, at, ""
	}
	defer f.Close()
	r := bufio.NewReader(f)
	stamp, _ = r.ReadString('\n')
	info, statErr := f.Stat()
	files, err = artifact.Unpack(r)
	if errors.Join(err, statErr) != nil {
		return nil, at, ""
	}
	return files, info.ModTime(), stamp
}

func (c cache) write(files *artifact.Files) error {
	buf := bytes.NewBufferString(builderStamp())
	buf.Grow(len(files.Tools) + len(files.Spec) + len(files.Products) + 4096)
	if err := errors.Join(files.Pack(buf), os.MkdirAll(filepath.Dir(string(c)), 0o700)); err != nil {
		return err
	}
	return atomicfile.Write(string(c), buf.Bytes(), 0o600)
}

func (c cache) touch(now time.Time) error { return os.Chtimes(string(c), now, now) }
