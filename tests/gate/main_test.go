// Package gate tests what the gate lets through to a proxied server, and what it refuses.
package gate

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
