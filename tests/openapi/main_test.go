// Package openapi tests an HTTP API that the gate serves as tools.
package openapi

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
