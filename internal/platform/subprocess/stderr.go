package subprocess

import (
	"bytes"
	"strings"
	"sync"
)

const (
	maxLine = 8 << 10 // a longer line is logged in pieces
	maxTail = 2 << 10
)

// stderrLog hands on a standard error line by line, and keeps its end.
type stderrLog struct {
	emit func(string)
	line []byte

	mu  sync.Mutex
	end []byte
}

func (s *stderrLog) Write(p []byte) (int, error) {
	s.mu.Lock()
	s.end = append(s.end, p...)
	kept := copy(s.end, s.end[max(0, len(s.end)-maxTail):])
	s.end = s.end[:kept]
	s.mu.Unlock()
	for line := range bytes.Lines(p) {
		s.line = append(s.line, line...)
		if line[len(line)-1] == '\n' || len(s.line) >= maxLine {
			s.flush()
		}
	}
	return len(p), nil
}

func (s *stderrLog) flush() {
	if line := bytes.TrimSpace(s.line); len(line) > 0 && s.emit != nil {
		s.emit(string(line))
	}
	s.line = s.line[:0]
}

// tail leaves out a first line that was cut, since half a secret cannot be recognised.
func (s *stderrLog) tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	end := string(s.end)
	_, rest, _ := strings.Cut(end, "\n")
	if len(end) == maxTail && strings.TrimSpace(rest) != "" {
		end = rest
	}
	return strings.TrimSpace(strings.ToValidUTF8(end, ""))
}
