// Package confirm tests calls that wait for a person to confirm them.
package confirm

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
