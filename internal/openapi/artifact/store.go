package artifact

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/caddy-reach/caddy-reach/internal/platform/atomicfile"
)

// ReadDir reads a built folder.
func ReadDir(dir string) (*Files, error) {
	files := new(Files)
	for _, f := range files.each() {
		data, err := os.ReadFile(filepath.Join(dir, f.name))
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the folder has no %s: "+
				"name the document itself, or fill the folder with `caddy mcp build`", f.name)
		}
		if err != nil {
			return nil, err
		}
		*f.data = bytes.TrimPrefix(data, []byte("\ufeff"))
	}
	return files, nil
}

// WriteDir writes a built folder. Someone who reads it meanwhile gets whole
// files, and [Open] tells whether they belong together.
func (f *Files) WriteDir(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // the server may run as another user
		return err
	}
	for _, file := range f.each() {
		if err := atomicfile.Write(filepath.Join(dir, file.name), *file.data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Pack writes the files as one tar archive.
func (f *Files) Pack(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, file := range f.each() {
		header := &tar.Header{Name: file.name, Mode: 0o600, Size: int64(len(*file.data))}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(*file.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

// maxFile is far more than the largest document makes.
const maxFile = 1 << 30

// Unpack reads what Pack wrote.
func Unpack(r io.Reader) (*Files, error) {
	files := new(Files)
	archive := tar.NewReader(r)
	for _, f := range files.each() {
		header, err := archive.Next()
		if err != nil || header.Name != f.name || header.Size > maxFile {
			return nil, fmt.Errorf("%s is missing", f.name)
		}
		*f.data = make([]byte, header.Size)
		if _, err := io.ReadFull(archive, *f.data); err != nil {
			return nil, damaged(f.name, err)
		}
	}
	return files, nil
}
