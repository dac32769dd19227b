package eval

import (
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// undecided counts the tries that have not passed, for a reason that may say nothing about their variant.
type undecided struct {
	broken     int // a scorer broke
	atProvider int // the model's provider failed
}

func undecidedOf(tries []*try) (u undecided) {
	for _, t := range tries {
		if isProvidersFault(t) {
			u.atProvider++
		}
	}
	u.broken = countOutcome(tries, broken)
	return u
}

func isProvidersFault(t *try) bool {
	code, _, _ := strings.Cut(t.Failure, ":")
	return slices.Contains([]string{string(llm.CodeModelError), string(llm.CodeRateLimit)}, code)
}

func (u undecided) total() int { return u.broken + u.atProvider }

// String gives the causes as a clause, such as "a scorer broke on 2 tries".
func (u undecided) String() string {
	var causes []string
	if u.broken > 0 {
		causes = append(causes, "a scorer broke on "+text.Count(u.broken, "try"))
	}
	if u.atProvider > 0 {
		causes = append(causes, "the model's provider failed in "+text.Count(u.atProvider, "try"))
	}
	return strings.Join(causes, " and ")
}
