package text

import (
	"fmt"
	"strings"
)

// Count writes a number with its noun, as in "1 try", "2 tries" or "2 days".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	stem, endsInY := strings.CutSuffix(noun, "y")
	if endsInY && strings.TrimRight(stem, "aeiou") == stem {
		noun = stem + "ie"
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
