package eval

import (
	"strings"
	"testing"
)

// markedResults has a row for each letter: p passes, f fails, b has a broken scorer, and u did not succeed.
func markedResults(letters string) *results {
	labels := make([]string, len(letters))
	r := scoredResults("v", labels, labels)
	for i, letter := range letters {
		t := r.Variants[0].Tries[i][0]
		t.Marks[0].Outcome = map[rune]outcome{'p': pass, 'f': fail, 'b': broken}[letter]
		if letter == 'u' {
			t.Failure = "model_error"
		}
	}
	return r
}

func TestABrokenScorerDecidesNoVerdictAndOpensNoGate(t *testing.T) {
	for _, c := range []struct {
		before, now, says string
		fails             bool
	}{
		{"bbbbbbbb", "ffffffff", "There is no verdict", true},
		{"bbbbbbbb", "bbbbbbbb", "There is no verdict", true},
		{"pppppbff", "ffffffff", "There is no verdict", true},
		{"pppppppp", "bbbbbbbb", "There is no verdict", true},
		{"bbbbbbbb", "pppppppp", "There is no verdict", false},
		{"bppppppp", "pppppppp", "The baseline's v0: a scorer broke on 1 of 8 tries", false},
		{"pppppppp", "bppppppp", "could change these numbers but not the verdict", false},
		{"pppppppp", "bfffffff", "v0 is worse than the baseline's v0", true},
		{"pppppppp", "uuuuuuuu", "They stay failed until you add --retry-failed", true},
		{"uuuuuuuu", "ffffffff", "The baseline's v0: the run did not succeed in 8 of 8 tries", false},
	} {
		earlier := &baseline{results: markedResults(c.before)}
		for i := range c.now {
			earlier.shared = append(earlier.shared, rowPair{a: i, b: i})
		}
		s := summarize(markedResults(c.now), earlier, 0)
		said := strings.Join(append(s.Verdicts(), s.Cautions()...), "\n")
		failures := s.Gates()[1].Failures
		if !strings.Contains(said, c.says) || len(failures) > 0 != c.fails {
			t.Errorf("%+v: got %q and\n%s", c, failures, said)
		}
	}
}

func TestAScoreSaysHowMuchABrokenScorerMayHide(t *testing.T) {
	got := summarize(markedResults("pbbf"), nil, 0).Verdicts()[0]
	if !strings.Contains(got, "scores 25.0%") || !strings.Contains(got, "could be up to 75.0%") {
		t.Errorf("got %s", got)
	}
}
