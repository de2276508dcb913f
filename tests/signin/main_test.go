// Package signin tests OAuth sign-in, with real clients, providers and browsers.
package signin

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
