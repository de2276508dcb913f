// Package codemode tests the scripts that clients run through the gate.
package codemode

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
