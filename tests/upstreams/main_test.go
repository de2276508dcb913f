// Package upstreams tests the gate in front of stdio and remote MCP servers, within and across protocol eras.
package upstreams

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
