package eval

import (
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
	// Unfinished counts the tries whose runs did not succeed, and Broken those on which a scorer broke.
	Unfinished int     `json:"unfinished"`
	Broken     int     `json:"broken"`
	Seconds    float64 `json:"median_seconds"` // of a try

	tries []*try // of all the rows
}

// A Comparison is that of two variants on the rows that they share.
type Comparison struct {
	A string `json:"a"`
	B string `json:"b"`
	N int    `json:"n"` // rows
	stats.Difference

	rows []comparedRow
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
			s.Unfinished++
		}
		if t.has(broken) {
			s.Broken++
		}
	}
	slices.Sort(seconds)
	s.Seconds = (seconds[(len(seconds)-1)/2] + seconds[len(seconds)/2]) / 2
	return s
}

func compare(a, b *variantResults, pairs []rowPair, repeats int) *Comparison {
	c := &Comparison{A: a.Name, B: b.Name, N: len(pairs)}
	var passesA, passesB []int
	for _, pair := range pairs {
		row := comparedRow{index: pair.b, a: a.Tries[pair.a][:repeats], b: b.Tries[pair.b][:repeats]}
		c.rows = append(c.rows, row)
		passesA = append(passesA, countPasses(row.a))
		passesB = append(passesB, countPasses(row.b))
	}
	c.Difference = stats.Compare(passesA, passesB, repeats)
	return c
}

func (c *Comparison) isWorse() bool { return c.Significant() && c.Difference.Difference < 0 }

// undecided counts the tries that might have passed if no scorer had broken.
func (c *Comparison) undecided() (count int) {
	for _, row := range c.rows {
		for _, t := range slices.Concat(row.a, row.b) {
			if t.outcome() == broken {
				count++
			}
		}
	}
	return count
}
