package mcpclient

import (
	"bufio"
	"errors"
	"testing"
)

// endless is one line that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessLineIsRefused(t *testing.T) {
	if _, err := readLine(bufio.NewReaderSize(endless{}, 1<<20)); !errors.Is(err, errLongLine) {
		t.Errorf("got %v", err)
	}
}
