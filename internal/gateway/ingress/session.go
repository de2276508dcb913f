package ingress

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash"
	"strings"
	"sync"

	"github.com/caddy-reach/caddy-reach/policy"
)

// Sessions binds the upstream's session ids to a caller and an endpoint by a
// signature, so that nothing is stored and every replica agrees.
type Sessions struct{ signers sync.Pool }

type signer struct {
	mac hash.Hash
	buf []byte
}

// NewSessions returns Sessions that sign with key.
func NewSessions(key []byte) *Sessions {
	return &Sessions{sync.Pool{New: func() any { return &signer{mac: hmac.New(sha256.New, key)} }}}
}

// session is what a session id holds.
type session struct {
	id string // the upstream's, which may have none
	// elicits is all that the gate needs of what the client said in initialize.
	elicits bool
}

func (s *Sessions) seal(endpoint string, c *policy.Caller, ses session) (sealed string) {
	signed := ses.id + map[bool]string{false: ".0", true: ".1"}[ses.elicits]
	s.sign(endpoint, c, signed, func(tag []byte) { sealed = signed + "." + string(tag) })
	return sealed
}

func (s *Sessions) open(endpoint string, c *policy.Caller, sealed string) (_ session, ok bool) {
	dot := strings.LastIndexByte(sealed, '.')
	if dot < len(".0") {
		return session{}, false
	}
	s.sign(endpoint, c, sealed[:dot], func(tag []byte) { ok = hmac.Equal(tag, []byte(sealed[dot+1:])) })
	return session{sealed[:dot-len(".0")], sealed[dot-1] == '1'}, ok
}

func (s *Sessions) sign(endpoint string, c *policy.Caller, id string, use func(tag []byte)) {
	sg, _ := s.signers.Get().(*signer)
	defer s.signers.Put(sg)
	buf := sg.buf[:0]
	for _, field := range [...]string{endpoint, c.ID, id} {
		buf = append(binary.AppendUvarint(buf, uint64(len(field))), field...)
	}
	sg.mac.Reset()
	sg.mac.Write(buf)
	buf = sg.mac.Sum(buf[:0])
	sg.buf = base64.RawURLEncoding.AppendEncode(buf, buf[:16])
	use(sg.buf[len(buf):])
}
