package text_test

import (
	"regexp"
	"testing"

	"github.com/compose/compose/internal/text"
)

func TestARefusedPatternGetsItsTrueCause(t *testing.T) {
	for pattern, want := range map[string]string{
		`a(?<!x)y`: "RE2 has no lookbehind such as (?<!…)",
		`^(?!tmp)`: "RE2 has no lookahead such as (?!…)",
		`[\u4e00]`: `RE2 writes \u4e00 as \x{4e00}`,
		`(a)\1`:    `RE2 has no backreference such as \1`,
		`(a`:       "missing closing ): `(a`",
	} {
		_, err := regexp.Compile(pattern)
		if got := text.PatternCause(err); got != want {
			t.Errorf("%s: got %s, want %s", pattern, got, want)
		}
	}
}
