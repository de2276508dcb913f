package front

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

func (s *Sessions) seal(endpoint string, c *policy.Caller, id string) (sealed string) {
	s.sign(endpoint, c, id, func(tag []byte) { sealed = id + "." + string(tag) })
	return sealed
}

func (s *Sessions) open(endpoint string, c *policy.Caller, sealed string) (id string, ok bool) {
	dot := strings.LastIndexByte(sealed, '.')
	if dot <= 0 {
		return "", false
	}
	s.sign(endpoint, c, sealed[:dot], func(tag []byte) { ok = hmac.Equal(tag, []byte(sealed[dot+1:])) })
	return sealed[:dot], ok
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
