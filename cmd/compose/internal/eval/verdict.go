package eval

import (
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
)

// Verdicts says in a sentence for each comparison what the scores show.
func (s *Summary) Verdicts() []string {
	var lines []string
	for _, c := range s.Comparisons {
		lines = append(lines, c.verdict(c.A))
	}
	for _, c := range s.Baseline {
		lines = append(lines, c.verdict(c.baselineName()))
	}
	if len(lines) == 0 {
		lines = append(lines, s.Variants[0].verdict())
	}
	return lines
}

func (v *Score) verdict() string {
	line := fmt.Sprintf("%s scores %s on %s (95%%: %s).", v.Name, percent(v.Score), text.Count(v.N, "row"), percents(v.Interval))
	if open := undecidedOf(v.tries); open.total() > 0 {
		atMost := v.Score + float64(open.total())/float64(len(v.tries))
		line += fmt.Sprintf(" It could be up to %s, since %s.", percent(atMost), open)
	}
	return line
}

func (c *Comparison) baselineName() string { return "the baseline's " + c.A }

// verdict calls the first variant by the given name.
func (c *Comparison) verdict(first string) string {
	if c.Inconclusive {
		return fmt.Sprintf("There is no verdict on %s and %s, since %s.", first, c.B, c.undecided)
	}
	d := c.Difference
	var line string
	switch {
	case !d.Significant():
		line = fmt.Sprintf("No difference between %s and %s can be told from %s (%s points for %[2]s; 95%%: %[5]s to %s; %s).",
			first, c.B, text.Count(c.N, "row"), signedPoints(d.Difference), signedPoints(d.Interval[0]), signedPoints(d.Interval[1]), pValue(d.P))
	case d.Difference > 0:
		line = fmt.Sprintf("%s is better than %s by %s points (95%%: %s to %s; %s).",
			c.B, first, points(d.Difference), points(d.Interval[0]), points(d.Interval[1]), pValue(d.P))
	default:
		line = fmt.Sprintf("%s is worse than %s by %s points (95%%: %s to %s; %s).",
			c.B, first, points(-d.Difference), points(-d.Interval[1]), points(-d.Interval[0]), pValue(d.P))
	}
	if c.undecided.total() > 0 {
		line += fmt.Sprintf(" The verdict holds although %s, but the numbers could change.", c.undecided)
	}
	return line
}

// Cautions says what a reader must know to take the verdicts rightly.
func (s *Summary) Cautions() []string {
	var lines []string
	for _, v := range s.Variants {
		if v.FailedRuns > 0 {
			first := v.tries[slices.IndexFunc(v.tries, func(t *try) bool { return !t.isScored() })]
			lines = append(lines, fmt.Sprintf("%s: the run did not succeed in %d of %s, which count as failed. The first: %s",
				v.Name, v.FailedRuns, text.Count(len(v.tries), "try"), text.Line(first.Failure, 300)))
		}
		if slices.ContainsFunc(v.tries, isProvidersFault) {
			lines = append(lines, v.Name+": some tries failed at the model's provider. They stay failed until you add --retry-failed.")
		}
		for i := range s.results.Scorers {
			lines = append(lines, s.scorerCautions(v, i)...)
		}
		lines = append(lines, s.whyNonePasses(v)...)
	}
	if n := len(s.Comparisons) + len(s.Baseline); n > 1 {
		lines = append(lines, fmt.Sprintf("With %d comparisons, chance alone makes one of them look different up to %d%% of the time.", n, min(5*n, 100)))
	}
	return append(lines, s.baselineCautions()...)
}

// whyNonePasses gives the first reason if a scorer has failed a try and no try passes, since the
// scorer itself is then often wrong.
func (s *Summary) whyNonePasses(v *Score) []string {
	first := slices.IndexFunc(v.tries, func(t *try) bool { return t.has(fail) })
	if v.Score > 0 || first < 0 {
		return nil
	}
	reason := strings.Join(reasonsOf(v.tries[first], s.results.Scorers), "; ")
	return []string{fmt.Sprintf("%s: no try passes. The first reason: %s", v.Name, bothEnds(reason))}
}

// bothEnds puts a text on one line, and cuts the middle out of a long one. A traceback has its cause at the end.
func bothEnds(reason string) string {
	const kept = 150
	line := []rune(text.Line(reason, len(reason)))
	if len(line) <= 2*kept {
		return string(line)
	}
	return string(line[:kept]) + " … " + string(line[len(line)-kept:])
}

// scorerCautions is about the scorer with an index, and one variant.
func (s *Summary) scorerCautions(v *Score, index int) []string {
	by := s.results.Scorers[index]
	var reasons []string
	scored := 0
	withField := 0
	for _, t := range v.tries {
		if !t.isScored() {
			continue
		}
		scored++
		if t.Marks[index].Outcome == broken {
			reasons = append(reasons, t.Marks[index].Reason)
		}
		if by.expectation == nil || by.expectation.pick(t.Output) != nil {
			withField++
		}
	}
	switch {
	case len(reasons) > 0:
		return []string{fmt.Sprintf("%s: %s broke on %d of %s, which do not count as passed. The same command scores them again. The first: %s",
			v.Name, by.Name, len(reasons), text.Count(len(v.tries), "try"), text.Line(reasons[0], 300))}
	case scored > 0 && withField == 0:
		return []string{fmt.Sprintf("%s: no output has the field %q.", v.Name, by.expectation.Field)}
	}
	return nil
}

func (s *Summary) baselineCautions() (lines []string) {
	if s.baseline == nil {
		return nil
	}
	now := s.results
	shared := len(s.baseline.shared)
	if shared < max(len(now.Rows), len(s.baseline.Rows)) {
		lines = append(lines, fmt.Sprintf("The baseline is compared on the %s with the same values in both, of %d here and %d there.",
			text.Count(shared, "row"), len(now.Rows), len(s.baseline.Rows)))
	}
	lines = append(lines, s.baselineGaps()...)
	if now.Repeat != s.baseline.Repeat {
		lines = append(lines, fmt.Sprintf("The baseline has %s a row and this evaluation %d, so only the first %d of each row are compared.",
			text.Count(s.baseline.Repeat, "try"), now.Repeat, min(now.Repeat, s.baseline.Repeat)))
	}
	if !slices.EqualFunc(now.Scorers, s.baseline.Scorers, func(a, b scorer) bool { return a.Digest == b.Digest }) {
		lines = append(lines, "The scorers have changed since the baseline, so a difference may be theirs. The baseline's were: "+scorerNames(s.baseline.Scorers))
	}
	return lines
}

// baselineGaps names the variants of the baseline that are easy to beat, since some of their tries have no marks.
func (s *Summary) baselineGaps() (lines []string) {
	for _, v := range s.baseline.Variants {
		if !slices.ContainsFunc(s.Baseline, func(c *Comparison) bool { return c.A == v.Name }) {
			continue
		}
		earlier := scoreOf(v, s.baseline.Repeat)
		tries := text.Count(len(earlier.tries), "try")
		if earlier.FailedRuns > 0 {
			lines = append(lines, fmt.Sprintf("The baseline's %s: the run did not succeed in %d of %s, which count as failed.", v.Name, earlier.FailedRuns, tries))
		}
		if slices.ContainsFunc(earlier.tries, isProvidersFault) {
			lines = append(lines, fmt.Sprintf("The baseline's %s: some tries failed at the model's provider. Add --retry-failed to the command that made it.", v.Name))
		}
		if earlier.ScorerErrors > 0 {
			lines = append(lines, fmt.Sprintf("The baseline's %s: a scorer broke on %d of %s. The command that made it scores them again.", v.Name, earlier.ScorerErrors, tries))
		}
	}
	return lines
}

func scorerNames(scorers []scorer) string {
	var names []string
	for _, by := range scorers {
		names = append(names, by.Name)
	}
	return strings.Join(names, ", ")
}
