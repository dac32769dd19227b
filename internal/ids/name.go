package ids

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName is the most bytes in a session's name or a key.
const MaxName = 200

// IsName reports whether a text may be a session's name or a key.
func IsName(name string) bool {
	if len(name) > MaxName || strings.TrimSpace(name) == "" {
		return false
	}
	return utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}
