// Package merge tests endpoints that serve several servers as one.
package merge

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
