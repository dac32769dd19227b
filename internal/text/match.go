package text

import (
	"path"
	"strings"
)

// Match is [path.Match] for names, in which a slash separates nothing. A
// malformed glob matches none.
func Match(glob, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}
