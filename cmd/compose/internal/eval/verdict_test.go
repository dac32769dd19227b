package eval

import (
	"strings"
	"testing"

	"github.com/compose/compose/runner"
)

// markedResults has a row for each letter: p passes, f fails, b has a broken scorer, u failed at the provider, and l hit a limit.
func markedResults(letters string) *results {
	labels := make([]string, len(letters))
	r := scoredResults("v", labels, labels)
	for i, letter := range letters {
		t := r.Variants[0].Tries[i][0]
		t.Marks[0].Outcome = map[rune]outcome{'p': pass, 'f': fail, 'b': broken}[letter]
		if letter == 'u' {
			t.Failure = "model_error"
		}
		if letter == 'l' {
			t.Failure = "limit_exceeded"
		}
	}
	return r
}

func TestABrokenScorerOrProviderDecidesNoVerdictAndOpensNoGate(t *testing.T) {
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
		{"pppppppp", "bppppppp", "The verdict holds although a scorer broke on 1 try", false},
		{"pppppppp", "bfffffff", "v0 is worse than the baseline's v0", true},
		{"pppppppp", "uuuuuuuu", "They stay failed until you add --retry-failed", true},
		{"uuuuuuuu", "pppppppp", "no verdict on the baseline's v0 and v0, since the model's provider failed in 8 tries.", false},
		{"uuuuuuuu", "ffffffff", "Add --retry-failed to the command that made it", true},
		{"pppppppp", "uuuubbbb", "since a scorer broke on 4 tries and the model's provider failed in 4 tries.", true},
		{"pppppppp", "llllllll", "v0 is worse than the baseline's v0", true},
		{"llllllll", "ffffffff", "The baseline's v0: the run did not succeed in 8 of 8 tries", false},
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

func TestTheFirstReasonIsGivenWhenNoTryPasses(t *testing.T) {
	const cause = "ModuleNotFoundError: No module named 'jsn'"
	for letters, isGiven := range map[string]bool{"uff": true, "pff": false} {
		r := markedResults(letters)
		r.Variants[0].Tries[1][0].Marks[0].Reason = "Traceback:\n" + strings.Repeat("  File score.py\n", 50) + cause
		said := strings.Join(summarize(r, nil, 0).Cautions(), "\n")
		if strings.Contains(said, cause) != isGiven || len(said) > 600 {
			t.Errorf("%s: got %s", letters, said)
		}
	}
}

func TestAScoreUnderTheLeastReadsAsInTheTable(t *testing.T) {
	for _, c := range []struct {
		letters string
		least   float64
		want    string
	}{
		{"pf", 0.57, "v0 scores 50.0%, which is under --min 0.57 (57%)."},
		{"ppf", 0.667, "v0 scores 66.66%, which is under --min 0.667 (66.7%)."},
	} {
		if got := summarize(markedResults(c.letters), nil, c.least).Gates()[0].Failures[0]; got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestABaselineWithTooFewRowsToFailIsRefused(t *testing.T) {
	earlier := markedResults("pppppp")
	for i := range earlier.Rows {
		earlier.Rows[i].Cells = map[string]any{"prompt": strings.Repeat("x", i+1)}
	}
	e := &Evaluation{Options: Options{Baseline: t.TempDir(), Dir: t.TempDir()}, rows: earlier.Rows}
	if err := earlier.save(e.Baseline); err != nil {
		t.Fatal(err)
	}
	if _, err := e.readBaseline(); err != nil {
		t.Fatal(err)
	}
	e.rows = e.rows[1:]
	_, err := e.readBaseline()
	if err == nil || runner.AsError(err).Code != runner.CodeInvalidRequest || !strings.Contains(err.Error(), "only 5 rows") {
		t.Errorf("got %v", err)
	}
}
