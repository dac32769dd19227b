package terminal

import "github.com/compose/compose/internal/text"

// Exact is [text.Exact], which shows every hidden character.
func Exact(s string) string { return text.Exact(s) }

// ExactProse is [text.ExactProse].
func ExactProse(s string) string { return text.ExactProse(s) }
