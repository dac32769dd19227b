package schema

import (
	"encoding/json"
	"iter"
)

// IsCompact reports whether raw is valid JSON that [Encode] would leave as it is.
// A large value of which that is true need not be copied.
func IsCompact(raw []byte) bool {
	for c := range outsideStrings(raw) {
		if c <= ' ' {
			return false
		}
	}
	return json.Valid(raw)
}

// Depth returns how many levels of lists and objects JSON has, without decoding it.
func Depth(raw []byte) int {
	var depth, deepest int
	for c := range outsideStrings(raw) {
		switch c {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth--
		}
	}
	return deepest
}

// outsideStrings yields the bytes of JSON that are no part of a string.
func outsideStrings(raw []byte) iter.Seq[byte] {
	return func(yield func(byte) bool) {
		inString := false
		for i := 0; i < len(raw); i++ {
			switch c := raw[i]; {
			case c == '\\':
				i++
			case c == '"':
				inString = !inString
			case !inString && !yield(c):
				return
			}
		}
	}
}
