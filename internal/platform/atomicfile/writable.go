package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// CheckWritable reports why a file could not be written, or made along with
// its folders. It neither opens nor creates anything.
func CheckWritable(path string) error {
	_, err := os.Stat(path)
	parent := filepath.Dir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		return CheckWritable(parent)
	}
	if err != nil {
		return err
	}
	return mayWrite(path)
}
