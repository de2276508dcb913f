// Package commands tests what an operator uses: the config, the commands and the status page.
package commands

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
