package caddymodule

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// parseServer reads one of an endpoint's several servers:
//
//	server <name> {
//		<upstream and policy lines>
//		prefix <text>|off
//	}
func (s *Serving) parseServer(d *caddyfile.Dispenser) error {
	server := Server{source: source(d)}
	if !d.AllArgs(&server.Name) {
		return usage(d, "server <name> {")
	}
	if err := checkServerName(server.Name); err != nil {
		return d.WrapErr(err)
	}

	block := server.lines().and(lines{"prefix": server.parsePrefix})
	delete(block, "server")
	err := block.parseBlock(d, "server")
	s.Servers = append(s.Servers, server)
	return err
}

func (s *Server) parsePrefix(d *caddyfile.Dispenser) error {
	if err := valueLine(&s.Prefix, "prefix <text>|off")(d); err != nil {
		return err
	}
	return located(d, checkPrefix(s.Prefix))
}
