// Package deploy tests the gate as it is deployed: in a site, as a sidecar and as a release.
package deploy

import (
	"testing"

	"github.com/caddy-reach/caddy-reach/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
