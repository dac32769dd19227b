package eval

import (
	"cmp"
	"slices"

	"github.com/compose/compose/cmd/compose/internal/eval/stats"
	"github.com/compose/compose/llm"
)

// A Summary is what an evaluation has found.
type Summary struct {
	Variants    []*Score      `json:"variants"`
	Comparisons []*Comparison `json:"comparisons"`        // of each later variant with the first
	Baseline    []*Comparison `json:"baseline,omitempty"` // of each variant with its counterpart there
	JudgeUsage  llm.Usage     `json:"judge_usage,omitzero"`

	results  *results
	baseline *baseline // or nil
	min      float64
}

// A Score is how one variant did.
type Score struct {
	Name     string         `json:"name"`
	N        int            `json:"n"` // rows
	Score    float64        `json:"score"`
	Interval stats.Interval `json:"interval"`
	PassAll  float64        `json:"pass_all"`
	Usage    llm.Usage      `json:"usage"`
	// FailedRuns counts the tries whose runs did not succeed, and ScorerErrors those on which a scorer broke.
	FailedRuns   int     `json:"failed_runs"`
	ScorerErrors int     `json:"scorer_errors"`
	Seconds      float64 `json:"median_seconds"` // of a try

	tries []*try // of all the rows
}

// A Comparison is that of two variants on the rows that they share.
type Comparison struct {
	A string `json:"a"`
	B string `json:"b"`
	N int    `json:"n"` // rows
	stats.Difference
	// Inconclusive says that the verdict depends on tries on which a scorer broke or a provider failed.
	Inconclusive bool `json:"inconclusive,omitempty"`

	rows      []comparedRow
	undecided undecided // of both variants
	// mayBeWorse says that B is worse if A's undecided tries pass and its own do not.
	mayBeWorse bool
}

// A comparedRow has as many tries of one variant as of the other.
type comparedRow struct {
	index int // among this evaluation's rows
	a, b  []*try
}

func summarize(r *results, earlier *baseline, least float64) *Summary {
	s := &Summary{Comparisons: []*Comparison{}, JudgeUsage: r.JudgeUsage, results: r, baseline: earlier, min: least}
	all := make([]rowPair, len(r.Rows))
	for i := range all {
		all[i] = rowPair{a: i, b: i}
	}
	for i, v := range r.Variants {
		s.Variants = append(s.Variants, scoreOf(v, r.Repeat))
		if i > 0 {
			s.Comparisons = append(s.Comparisons, compare(r.Variants[0], v, all, r.Repeat))
		}
		if earlier != nil {
			// The test needs as many tries on both sides, or chance alone could tell them apart.
			s.Baseline = append(s.Baseline, compare(earlier.counterpart(v), v, earlier.shared, min(r.Repeat, earlier.Repeat)))
		}
	}
	return s
}

func scoreOf(v *variantResults, repeats int) *Score {
	s := &Score{Name: v.Name, N: len(v.Tries), tries: slices.Concat(v.Tries...)}
	var passes []int
	alwaysPass := 0
	for _, tries := range v.Tries {
		passed := countPasses(tries)
		passes = append(passes, passed)
		if passed == repeats {
			alwaysPass++
		}
	}
	s.Score, s.Interval = stats.Score(passes, repeats)
	s.PassAll = float64(alwaysPass) / float64(s.N)

	var seconds []float64
	for _, t := range s.tries {
		s.Usage = s.Usage.Add(t.Usage)
		seconds = append(seconds, t.Seconds)
		if !t.isScored() {
			s.FailedRuns++
		}
		if t.has(broken) {
			s.ScorerErrors++
		}
	}
	slices.Sort(seconds)
	s.Seconds = (seconds[(len(seconds)-1)/2] + seconds[len(seconds)/2]) / 2
	return s
}

func compare(a, b *variantResults, pairs []rowPair, repeats int) *Comparison {
	c := &Comparison{A: a.Name, B: b.Name, N: len(pairs)}
	var tries []*try
	var passesA, passesB []int
	var atMostA, atMostB []int // if the undecided tries passed too
	for _, pair := range pairs {
		row := comparedRow{index: pair.b, a: a.Tries[pair.a][:repeats], b: b.Tries[pair.b][:repeats]}
		c.rows = append(c.rows, row)
		tries = append(tries, row.a...)
		tries = append(tries, row.b...)
		passesA = append(passesA, countPasses(row.a))
		passesB = append(passesB, countPasses(row.b))
		atMostA = append(atMostA, countPasses(row.a)+undecidedOf(row.a).total())
		atMostB = append(atMostB, countPasses(row.b)+undecidedOf(row.b).total())
	}
	c.undecided = undecidedOf(tries)
	c.Difference = stats.Compare(passesA, passesB, repeats)

	worst := direction(stats.Compare(atMostA, passesB, repeats))
	best := direction(stats.Compare(passesA, atMostB, repeats))
	c.Inconclusive = worst != best || worst != direction(c.Difference)
	c.mayBeWorse = worst < 0 || direction(c.Difference) < 0
	return c
}

// direction is 1 if the second variant is better, -1 if it is worse, and 0 if that cannot be told.
func direction(d stats.Difference) int {
	if !d.Significant() {
		return 0
	}
	return cmp.Compare(d.Difference, 0)
}
