// Package reach adds the mcp directive and the `caddy mcp` commands to Caddy.
// Import it for its side effects, as xcaddy does.
package reach

import (
	_ "github.com/caddy-reach/caddy-reach/caddymodule"  // registers the directive
	_ "github.com/caddy-reach/caddy-reach/internal/cli" // registers the commands
)
