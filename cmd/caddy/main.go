// Command caddy is Caddy with its standard modules and caddy-reach.
package main

import (
	_ "time/tzdata"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddy-reach/caddy-reach"
)

func main() { caddycmd.Main() }
