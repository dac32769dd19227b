package text

import (
	"fmt"
	"path"
	"strings"
)

// Match is [path.Match] for names, in which a slash separates nothing. A
// malformed glob matches none.
func Match(glob, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// CheckGlob says what is wrong with a glob for [Match], or returns nil.
func CheckGlob(glob string) error {
	if _, err := path.Match(glob, ""); err != nil {
		return fmt.Errorf("%q is not a valid glob; it may hold *, ? and [a-z]", glob)
	}
	return nil
}

// IsVariable reports whether name can be that of an environment variable.
func IsVariable(name string) bool {
	foreign := func(r rune) bool { return r != '_' && !isAlphanumeric(r) }
	return name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, foreign)
}
