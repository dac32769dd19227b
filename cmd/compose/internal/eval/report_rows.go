package eval

import (
	"fmt"
	"maps"
	"slices"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

const (
	// A list shows so many rows, and so many characters of each text. The file of results has all.
	maxListed   = 200
	maxTextSize = 800
	maxColumns  = 12
	// A list of at most so many rows is open from the start.
	maxOpen = 25
)

// A rowList shows some rows with the tries of one or more variants beside them.
type rowList struct {
	Title    string
	Variants []string
	Rows     []listedRow
	Total    int
}

type listedRow struct {
	ID      string
	Cells   []listedCell
	Samples []sample // by variant
}

type listedCell struct{ Column, Value string }

// A sample is one of a variant's tries on a row.
type sample struct {
	Outcome outcome
	Passes  string // with repeats, as in "2 of 3 pass"
	Output  string
	Reasons []string
	Session string

	baselineDir string // empty if the try is this evaluation's
}

func (l rowList) IsOpen() bool { return l.Total <= maxOpen }

func (l rowList) LeftOut() int { return l.Total - len(l.Rows) }

func (l *rowList) add(row batch.Row, samples ...sample) {
	l.Total++
	if len(l.Rows) == maxListed {
		return
	}
	listed := listedRow{ID: text.Line(row.ID, 80), Samples: samples}
	for _, column := range slices.Sorted(maps.Keys(row.Cells)) {
		if value := row.Text(column); value != row.ID && len(listed.Cells) < maxColumns {
			listed.Cells = append(listed.Cells, listedCell{Column: text.Line(column, 80), Value: shortened(value)})
		}
	}
	l.Rows = append(l.Rows, listed)
}

func shortened(s string) string {
	if head := text.Head(s, maxTextSize); len(head) < len(s) {
		return head + "…"
	}
	return s
}

// sampleOf prefers a try that passed, or one that did not.
func sampleOf(tries []*try, passed bool, scorers []scorer) sample {
	t := exampleOf(tries, passed)
	s := sample{Outcome: t.outcome(), Session: t.Session}
	if output, err := schema.Decode(t.Output); err == nil {
		s.Output = shortened(schema.Text(output))
	}
	for _, reason := range reasonsOf(t, scorers) {
		s.Reasons = append(s.Reasons, shortened(reason))
	}
	if len(tries) > 1 {
		s.Passes = fmt.Sprintf("%d of %d pass", countPasses(tries), len(tries))
	}
	return s
}

func listsOf(s *Summary) (lists []rowList) {
	for _, c := range s.Comparisons {
		lists = append(lists, s.changedRows(c, c.A, s.results.Scorers, "")...)
	}
	for _, c := range s.Baseline {
		lists = append(lists, s.changedRows(c, c.baselineName(), s.baseline.Scorers, s.baseline.dir)...)
	}
	lists = append(lists, s.failingRows())
	return slices.DeleteFunc(lists, func(l rowList) bool { return l.Total == 0 })
}

// changedRows lists the rows that got worse, and those that got better. It is given the first
// variant's name and scorers, and its folder if it is the baseline's.
func (s *Summary) changedRows(c *Comparison, first string, scorers []scorer, baselineDir string) []rowList {
	worse := rowList{Title: fmt.Sprintf("Worse in %s than in %s", c.B, first), Variants: []string{first, c.B}}
	better := rowList{Title: fmt.Sprintf("Better in %s than in %s", c.B, first), Variants: worse.Variants}
	for _, row := range c.rows {
		change := countPasses(row.b) - countPasses(row.a)
		if change == 0 {
			continue
		}
		list := &worse
		if change > 0 {
			list = &better
		}
		before := sampleOf(row.a, change < 0, scorers)
		before.baselineDir = baselineDir
		list.add(s.results.Rows[row.index], before, sampleOf(row.b, change > 0, s.results.Scorers))
	}
	return []rowList{worse, better}
}

// failingRows lists the rows on which no variant passes every try.
func (s *Summary) failingRows() rowList {
	r := s.results
	list := rowList{Title: "Failing in every variant"}
	if len(r.Variants) == 1 {
		list.Title = "Failing"
	}
	for _, v := range r.Variants {
		list.Variants = append(list.Variants, v.Name)
	}
	for i, row := range r.Rows {
		if slices.ContainsFunc(r.Variants, func(v *variantResults) bool { return countPasses(v.Tries[i]) == r.Repeat }) {
			continue
		}
		var samples []sample
		for _, v := range r.Variants {
			samples = append(samples, sampleOf(v.Tries[i], false, r.Scorers))
		}
		list.add(row, samples...)
	}
	return list
}
