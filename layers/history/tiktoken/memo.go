package tiktoken

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/pkoukk/tiktoken-go"
)

// A memo remembers the counts of the pieces of text that it saw last. The library
// reads only a few megabytes a second, and a compaction counts the same text many
// times over while it looks for what fits.
//
// A slot has a piece's hash in its upper 48 bits and its count in the lower 16.
// The lower 16 bits of the hash choose the slot, so a hit compares all 64.
type memo struct {
	encoding *tiktoken.Tiktoken
	seed     maphash.Seed
	slots    [1 << 16]atomic.Uint64
}

func newMemo(encoding *tiktoken.Tiktoken) *memo {
	return &memo{encoding: encoding, seed: maphash.MakeSeed()}
}

// count returns the tokens of a piece of at most maxPiece bytes. It is safe for
// concurrent use.
func (m *memo) count(piece string) int {
	const low = 1<<16 - 1
	hash := maphash.String(m.seed, piece)
	slot := &m.slots[hash&low]
	if known := slot.Load(); known&^low == hash&^low {
		return int(known & low)
	}
	n := len(m.encoding.EncodeOrdinary(piece))
	slot.Store(hash&^low | uint64(n))
	return n
}
