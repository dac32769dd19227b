// Package ids makes and checks the names of runs and sessions, and the keys of requests.
package ids

import (
	"crypto/rand"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// New returns a random id that starts with prefix.
func New(prefix string) string { return prefix + strings.ToLower(rand.Text()[:16]) }

// MaxName is the most bytes in a session's name or a key.
const MaxName = 200

// IsName reports whether a text may be a session's name or a key.
func IsName(name string) bool {
	if len(name) > MaxName || strings.TrimSpace(name) == "" {
		return false
	}
	return utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// TickName returns the key of a tick's run, such as "report:daily:20270131T090000Z".
// It is also the name of the run's session, unless the schedule names one.
func TickName(spec, layer string, tick time.Time) string {
	return spec + ":" + layer + ":" + tick.UTC().Format("20060102T150405Z")
}
