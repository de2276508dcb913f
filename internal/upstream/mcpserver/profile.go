package mcpserver

import (
	"encoding/base64"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
	"github.com/caddy-reach/caddy-reach/internal/upstream"
)

// maxPart keeps the session id well within the header sizes that proxies take.
const maxPart = 768

// encodeSession returns the session id that holds a profile.
func encodeSession(name string, p upstream.Profile) string {
	if len(p.Capabilities) > maxPart {
		var kept []rawjson.Member
		for _, m := range rawjson.Members(p.Capabilities) {
			if (m.Name == "elicitation" || m.Name == "sampling" || m.Name == "roots") && len(m.Value) <= maxPart/4 {
				kept = append(kept, m)
			}
		}
		p.Capabilities = rawjson.Object(kept...)
	}
	info := rawjson.Object(rawjson.M("name", rawjson.Get(p.Info, "name")), rawjson.M("version", rawjson.Get(p.Info, "version")))
	if len(info) > maxPart/4 || p.Info == nil {
		info = nil
	}
	encode := base64.RawURLEncoding.EncodeToString
	return strings.Join([]string{name, p.Nonce, p.Revision, encode(p.Capabilities), encode(info)}, "~")
}

func decodeSession(name, id string, p *upstream.Profile) bool {
	parts := strings.Split(id, "~")
	if len(parts) != 5 || parts[0] != name {
		return false
	}
	p.Nonce, p.Revision = parts[1], parts[2]
	p.Capabilities, p.Info = decodeObject(parts[3]), decodeObject(parts[4])
	return true
}

func decodeObject(text string) []byte {
	if object, err := base64.RawURLEncoding.DecodeString(text); err == nil && len(object) > 0 && object[0] == '{' {
		return object
	}
	return nil
}

// Owns reports whether a session id is one that the server handed out.
func (s *Server) Owns(session string) bool { return strings.HasPrefix(session, s.name+"~") }
