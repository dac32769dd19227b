package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var fold = strings.NewReplacer("-", "", "_", "", " ", "")

// Closest returns the option that word is probably a misspelling of, or "".
func Closest(word string, options []string) string {
	if len(word) > 100 {
		return ""
	}
	word = fold.Replace(strings.ToLower(word))
	best := ""
	least := 2 + min(len(word)/4, 1)
	for _, option := range slices.Sorted(slices.Values(options)) {
		folded := fold.Replace(strings.ToLower(option))
		d := levenshtein.ComputeDistance(word, folded)
		if d == 2 && slices.Equal(letters(word), letters(folded)) { // two swapped letters count as one mistake
			d = 1
		}
		if d < least {
			best = option
			least = d
		}
	}
	return best
}

func letters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }

// Hint is the end of a message about an unknown word: the closest option, or
// else all of them. It starts with "; " unless it is empty.
func Hint(word string, options []string) string {
	if best := Closest(word, options); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	if len(options) == 0 {
		return ""
	}
	return "; expected one of: " + Line(strings.Join(slices.Sorted(slices.Values(options)), ", "), 400)
}
