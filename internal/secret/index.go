package secret

import (
	"encoding/base64"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"
)

// An index is a set prepared for searching. It never changes.
type index struct {
	set Set
	// needles are the texts to search for, by the low byte of their first rune.
	needles [256][]string
	// starts holds the pairs of bytes with which a match may begin. It lets a
	// search pass over most text with one lookup a byte.
	starts [256][256]bool
	firsts [256]bool // the first bytes of those pairs
}

// A Set is a plain slice, with no room for its index, so the indexes in recent
// use are kept here. Two sets that fall into one slot only cost time.
var (
	recent     [64]atomic.Pointer[index]
	recentSeed = maphash.MakeSeed()
)

func indexOf(set Set) *index {
	var sum uint64
	for _, value := range set {
		sum += maphash.String(recentSeed, value)
	}
	slot := &recent[sum%uint64(len(recent))]
	known := slot.Load()
	if known == nil || !slices.Equal(known.set, set) {
		known = newIndex(set)
		slot.Store(known)
	}
	return known
}

func newIndex(set Set) *index {
	x := &index{set: slices.Clone(set)}
	needles := slices.Clone(set)
	for _, value := range set {
		needles = append(needles, inBase64(value)...)
	}
	slices.Sort(needles)
	for _, needle := range slices.Compact(needles) {
		if needle != "" {
			x.add(needle)
		}
	}
	for _, first := range []byte(escapeStarts) {
		x.allowAnyAfter(first)
	}
	x.starts[Mask[0]][Mask[1]] = true
	for first := range x.starts {
		x.firsts[first] = slices.Contains(x.starts[first][:], true)
	}
	return x
}

func (x *index) add(needle string) {
	first, _ := utf8.DecodeRuneInString(needle)
	x.needles[byte(first)] = append(x.needles[byte(first)], needle)
	if len(needle) == 1 {
		x.allowAnyAfter(needle[0])
		return
	}
	seconds := needle[1:2] + escapeStarts + padding[:2] // the first byte of each
	if needle[1] == ' ' {
		seconds += "+"
	}
	for _, second := range []byte(seconds) {
		x.starts[needle[0]][second] = true
	}
}

func (x *index) allowAnyAfter(first byte) {
	for second := range x.starts[first] {
		x.starts[first][second] = true
	}
}

// nextStart returns the first place from at on where a match may begin, or the
// length of the text.
func (x *index) nextStart(text string, at int) int {
	for ; at+1 < len(text); at++ {
		if x.starts[text[at]][text[at+1]] {
			return at
		}
	}
	if at < len(text) && x.firsts[text[at]] {
		return at
	}
	return len(text)
}

// inBase64 returns what base64 makes of a value that stands anywhere in a longer
// text. Three bytes are encoded together, so there are three alignments. The
// characters at both ends, which also depend on the neighbors, are left out.
func inBase64(value string) []string {
	const shortest = minLength * 8 / 6 // the characters that the shortest secret fills
	var forms []string
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			encoded := encoding.EncodeToString([]byte(strings.Repeat("\x00", before) + value))
			first := (before*8 + 5) / 6
			end := (before + len(value)) * 8 / 6
			if end-first >= shortest {
				forms = append(forms, encoded[first:end])
			}
			// If the text is wrapped within the first few characters, the rest is still found.
			if end-first-minBeforeWrap >= shortest {
				forms = append(forms, encoded[first+minBeforeWrap:end])
			}
		}
	}
	return forms
}
