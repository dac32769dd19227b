// Package ids makes the random names of runs, sessions and the like.
package ids

import (
	"crypto/rand"
	"strings"
)

// New returns an id that starts with prefix.
func New(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }
