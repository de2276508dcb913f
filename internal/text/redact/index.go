package redact

import (
	"bytes"
	"encoding/binary"
)

const (
	// block is how many places index rules out in one step.
	block = 32

	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// index is bytes.Index for data that seldom has the needle, where it is several
// times as fast. It looks closely only at blocks in which the needle's first
// and last bytes stand the right distance apart.
func index(data, needle []byte) int {
	if len(needle) == 0 {
		return 0
	}
	gap := len(needle) - 1
	for at := 0; at < len(data); at += block {
		at += skipBlocks(data[at:], needle[0], needle[gap], gap)
		window := data[at:min(len(data), at+block+gap)]
		if found := bytes.Index(window, needle); found >= 0 {
			return at + found
		}
	}
	return -1
}

// skipBlocks returns the length of the leading blocks that cannot hold a match:
// nowhere in them is the byte first followed, gap bytes later, by the byte last.
func skipBlocks(data []byte, first, last byte, gap int) int {
	firsts, lasts := uint64(first)*lowBits, uint64(last)*lowBits
	at := 0
	for ; at+gap+block <= len(data); at += block {
		a, b := (*[block]byte)(data[at:]), (*[block]byte)(data[at+gap:])
		// A byte of these words is zero where both match.
		hits := zeroBytes((word(a[0:])^firsts)|(word(b[0:])^lasts)) |
			zeroBytes((word(a[8:])^firsts)|(word(b[8:])^lasts)) |
			zeroBytes((word(a[16:])^firsts)|(word(b[16:])^lasts)) |
			zeroBytes((word(a[24:])^firsts)|(word(b[24:])^lasts))
		if hits&highBits != 0 {
			break
		}
	}
	return at
}

func word(data []byte) uint64 { return binary.LittleEndian.Uint64(data) }

// zeroBytes has some of highBits set only if the word has a byte that is zero.
func zeroBytes(word uint64) uint64 { return (word - lowBits) &^ word }
