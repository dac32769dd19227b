// Package thorough lets a test whose size is its point run small by default.
// With the variable COMPOSE_THOROUGH set, as in CI, it runs at its full size.
package thorough

import "os"

// On reports whether tests are to run at their full size.
func On() bool { return os.Getenv("COMPOSE_THOROUGH") != "" }

// Size returns full if tests are to run at their full size, and otherwise small.
func Size[T any](small, full T) T {
	if On() {
		return full
	}
	return small
}
