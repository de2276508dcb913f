package toolsfilter

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/caddy-reach/caddy-reach/internal/protocol/rawjson"
)

// Digest identifies a tool's definition, whatever its white space, the order of
// its members and the spelling of its strings and numbers.
func Digest(definition []byte) string {
	text := rawjson.Canonical(definition)
	sum := sha256.New()
	done := 0
	quoted := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && '0' <= c && c <= '9':
			end := len(text) - len(bytes.TrimLeft(text[i:], "0123456789.eE+-"))
			sum.Write(text[done:i])
			sum.Write([]byte(oneSpelling(string(text[i:end]))))
			done = end
			i = end - 1
		}
	}
	sum.Write(text[done:])
	return hex.EncodeToString(sum.Sum(nil))
}

// oneSpelling writes a number with no sign as digits and an exponent. It works
// on the text, since a float would round two values to one.
func oneSpelling(number string) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(cmp.Or(power, "0"), 10, 32)
	if err != nil {
		return number
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	if digits == "" {
		return "0"
	}
	return strings.TrimLeft(digits, "0") + "e" + strconv.FormatInt(exponent+int64(len(whole)-len(digits)), 10)
}
